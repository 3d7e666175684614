#!/usr/bin/env bash
# Import USC-TIMIT's EMA as DATA_ROOT/{all,train,dev,test}, cut into sentences.
#
# Usage: local/prepare_usc_timit.sh [CORPUS-IMPORT OPTION...] CORPUS DATA_ROOT
# Example: local/prepare_usc_timit.sh --speakers "F1 F5 M1" ~/USC-TIMIT work/data
set -euo pipefail

exec corpus-import usc-timit "$@"
