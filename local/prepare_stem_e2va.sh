#!/usr/bin/env bash
# Import STEM-E2VA (github.com/zziqian/STEM-E2VA) as DATA_ROOT/{all,train,dev,test}.
# Sentences 1-9 are the training set, 10-11 the development set, and the rest the test set.
#
# Usage: local/prepare_stem_e2va.sh [CORPUS-IMPORT OPTION...] CORPUS DATA_ROOT
# Example: local/prepare_stem_e2va.sh --transcripts sentences.txt ~/STEM-E2VA work/data
set -euo pipefail

exec corpus-import stem-e2va "$@"
