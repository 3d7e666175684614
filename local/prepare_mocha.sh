#!/usr/bin/env bash
# Import MOCHA-TIMIT as DATA_ROOT/{all,train,dev,test}, split by sentence number.
#
# Usage: local/prepare_mocha.sh [CORPUS-IMPORT OPTION...] CORPUS DATA_ROOT
# Example: local/prepare_mocha.sh --speakers "fsew0 msak0" ~/mocha work/data
set -euo pipefail

exec corpus-import mocha "$@"
