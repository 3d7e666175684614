#!/usr/bin/env bash
# Train one causal network for all speakers. It needs no features.
#
# Usage: steps/train_streaming.sh [options] TRAIN DEV DIR MODEL
#   --config FILE     options of streaming-train. Later files take precedence
#   --teacher MODEL   model to distil; its tracks are cached in DIR (default: none)
#   --unlabeled DIR   speech without EMA for the teacher to label (default: none)
#   --noise DIR       noise recordings to mix into the audio (default: none)
#   --cmd CMD         job runner (default: run.sh)
#
# Example: steps/train_streaming.sh data/train data/dev exp/streaming models/streaming/all.aai
set -euo pipefail

config=()
teacher=
unlabeled=
noise=
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 4 ] || usage
train=$1 dev=$2 dir=$3 model=$4

$cmd "$dir/log/train.log" \
  streaming-train --teacher-cache "$dir/teacher-cache" ${config[@]+"${config[@]/#/--config=}"} \
  ${teacher:+--teacher "$teacher"} ${unlabeled:+--unlabeled "$unlabeled"} \
  ${noise:+--noise "$noise"} "$train" "$dev" "$model"
