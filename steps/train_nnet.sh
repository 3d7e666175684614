#!/usr/bin/env bash
# Train a deep neural network or a mixture density network. Writes DIR/final.aai.
#
# Usage: steps/train_nnet.sh [options] TRAIN DEV DIR
#   --config FILE   options of nnet-train; later files take precedence
#   --system NAME   system name to store in the model (default: dnn)
#   --cmd CMD       job runner (default: run.sh)
#
# Example: steps/train_nnet.sh --config conf/mdn.conf --system mdn data/train data/dev exp/mdn
set -euo pipefail

config=()
system=dnn
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 3 ] || usage
train=$1 dev=$2 dir=$3

$cmd "$dir/log/train.log" nnet-train ${config[@]+"${config[@]/#/--config=}"} --system "$system" \
  "$train" "$dev" "$dir/final.aai"
