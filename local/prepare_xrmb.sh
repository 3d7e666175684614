#!/usr/bin/env bash
# Import the X-ray microbeam corpus as DATA_ROOT/{all,train,dev,test}, split by text.
#
# Usage: local/prepare_xrmb.sh [CORPUS-IMPORT OPTION...] CORPUS DATA_ROOT
# Example: local/prepare_xrmb.sh --speakers "JW11 JW45" ~/xrmb work/data
set -euo pipefail

exec corpus-import xrmb "$@"
