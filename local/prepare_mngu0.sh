#!/usr/bin/env bash
# Import mngu0's unpacked packages as DATA_ROOT/{all,train,dev,test}, by its standard split.
#
# Usage: local/prepare_mngu0.sh [CORPUS-IMPORT OPTION...] CORPUS DATA_ROOT
# Example: local/prepare_mngu0.sh --lexicon cmudict.dict ~/mngu0 work/data
set -euo pipefail

exec corpus-import mngu0 "$@"
