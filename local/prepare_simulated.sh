#!/usr/bin/env bash
# Simulate a Mandarin corpus, as DATA_ROOT/{all,train,dev,test}. Counts are per speaker.
#
# Usage: local/prepare_simulated.sh [--speakers N] [--train N] [--dev N] [--test N] [--seed N] DATA_ROOT
# Example: local/prepare_simulated.sh --speakers 1 --train 3000 --dev 50 --test 50 work/data
set -euo pipefail

speakers=2
train=100
dev=10
test=10
seed=0
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 1 ] || usage
data=$1

corpus-simulate --speakers "$speakers" --train "$train" --dev "$dev" --test "$test" \
  --seed "$seed" "$data"
data-combine "$data/all" "$data"/{train,dev,test}
