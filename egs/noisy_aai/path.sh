# shellcheck shell=bash
# Source this to put the tools on PATH. Recipes set python_bin to the environment that they found.
PYAAI_ROOT=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]:-$0}")/../.." && pwd)
export PATH="$PYAAI_ROOT/bin:${python_bin:-$PYAAI_ROOT/.venv/bin}:$PATH"
export PYTHONPATH="$PYAAI_ROOT${PYTHONPATH:+:$PYTHONPATH}"
