# shellcheck shell=bash
# Source this to put the tools on PATH.
# shellcheck source=utils/path.sh
. "$(dirname "${BASH_SOURCE[0]:-$0}")/../../utils/path.sh"
