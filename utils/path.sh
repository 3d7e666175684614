# shellcheck shell=bash
# Put the tools on PATH. Each recipe's path.sh sources this.
PYAAI_ROOT=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]:-$0}")/.." && pwd)
if [ -f "$PYAAI_ROOT/utils/installed_path" ]; then
  # A directory from recipe-copy uses the installation that made it.
  PATH=$(cat "$PYAAI_ROOT/utils/installed_path"):$PATH
else
  # Recipes set python_bin to the environment that they found.
  PATH=$PYAAI_ROOT/bin:${python_bin:-$PYAAI_ROOT/.venv/bin}:$PATH
  export PYTHONPATH="$PYAAI_ROOT${PYTHONPATH:+:$PYTHONPATH}"
fi
export PATH
