#!/usr/bin/env bash
# Train an encoder system without one speaker, then adapt it to them and score their test set.
# DATA holds train/, dev/ and test/. Writes MODEL, which is not adapted, and
# DIR/adapt-<count>/scores.tsv, labelled protocol=loso and adaptation=<count>.
#
# Usage: steps/encoder_loso.sh [options] DATA SPEAKER DIR MODEL
#   --config FILE     options of encoder-train. Later files take precedence
#   --counts "N..."   numbers of adaptation utterances, taken evenly from the speaker's
#                     training set (default: "0 10 all")
#   --nj N            parallel jobs (default: 2)
#   --cmd CMD         job runner (default: run.sh)
#   --train-cmd CMD   job runner for the training (default: the same)
#
# Example: steps/encoder_loso.sh data DP exp/encoder-loso/DP models/encoder/loso/DP.aai
set -euo pipefail

config=()
counts="0 10 all"
nj=2
cmd=run.sh
train_cmd=
steps=$(dirname "$0")
. "$steps/../utils/parse_options.sh"
[ $# -eq 4 ] || usage
data=$1 speaker=$2 dir=$3 unadapted=$4

read -r -a count_list <<<"$counts"
[ ${#count_list[@]} -gt 0 ] || die "--counts is empty"
for count in "${count_list[@]}"; do
  [ "$count" = all ] || [ "$count" = 0 ] || require_count --counts "$count" 2
done
[ -f "$data/train/spk2utt" ] || die "$data/train: the path is not a data directory"
[ "$(grep -c '[^[:space:]]' "$data/train/spk2utt")" -gt 1 ] ||
  die "$data/train: the directory has one speaker, so none can be left out"

# select_evenly COUNT UTT2SPK: print evenly spaced keys, since neighbours often share a session.
select_evenly() {
  awk -v count="$1" '{ keys[NR] = $1 } END {
    if (count == "all" || count > NR) count = NR
    for (i = 0; i < count; i++) print keys[1 + int(i * NR / count)]
  }' "$2"
}

write_subset() { $cmd "$dir/log/subset.log" data-subset "$@"; }

write_subset --exclude-speaker "$speaker" "$data/train" "$dir/data/train"
write_subset --exclude-speaker "$speaker" "$data/dev" "$dir/data/dev"
write_subset --speaker "$speaker" "$data/train" "$dir/data/speaker"
write_subset --speaker "$speaker" "$data/test" "$dir/data/test"
"$steps/train_encoder.sh" --cmd "${train_cmd:-$cmd}" ${config[@]+"${config[@]/#/--config=}"} \
  "$dir/data/train" "$dir/data/dev" "$dir" "$unadapted"

for count in "${count_list[@]}"; do
  trial=$dir/adapt-$count model=$unadapted
  if [ "$count" != 0 ]; then
    mkdir -p "$trial"
    select_evenly "$count" "$dir/data/speaker/utt2spk" >"$trial/utterances"
    write_subset --utterances "$trial/utterances" "$dir/data/speaker" "$trial/data"
    model=$trial/model.aai
    $cmd "$trial/log/adapt.log" encoder-adapt "$unadapted" "$trial/data" "$model"
  fi
  "$steps/decode.sh" --cmd "$cmd" --nj "$nj" --label protocol=loso --label "adaptation=$count" \
    "$model" "$dir/data/test" "$trial"
done
