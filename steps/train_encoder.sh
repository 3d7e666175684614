#!/usr/bin/env bash
# Train one model for all speakers on a pretrained encoder. It needs no features.
#
# Usage: steps/train_encoder.sh [options] TRAIN DEV DIR MODEL
#   --config FILE   options of encoder-train. Later files take precedence
#   --system NAME   system name to store in the model (default: encoder)
#   --noise DIR     train in these noises (default: on the clean speech)
#   --unlabeled DIR speech without EMA, for a consistency loss (default: none)
#   --start MODEL   continue training this model (default: start from the pretrained encoder)
#   --epochs N      number of epochs (default: as configured)
#   --device NAME   cpu or cuda (default: as configured)
#   --cmd CMD       job runner (default: run.sh)
#
# Example: steps/train_encoder.sh data/train data/dev exp/encoder models/encoder/all.aai
set -euo pipefail

config=()
system=encoder
noise=
unlabeled=
start=
device=
epochs=
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 4 ] || usage
train=$1 dev=$2 dir=$3 model=$4

$cmd "$dir/log/train.log" \
  encoder-train ${config[@]+"${config[@]/#/--config=}"} --system "$system" \
  ${noise:+--noise "$noise"} ${start:+--start "$start"} ${epochs:+--epochs "$epochs"} \
  ${unlabeled:+--unlabeled "$unlabeled"} ${device:+--device "$device"} "$train" "$dev" "$model"
