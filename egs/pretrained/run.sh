#!/usr/bin/env bash
# Build `large` and `small`, two models for unseen speakers. The settings in conf/ are sized for a
# GPU and have not been tuned; so far the recipe has run only on miniature data.
#
# Example: egs/pretrained/run.sh --usc-timit ~/USC-TIMIT --unlabeled ~/LibriSpeech --noise ~/noise
#
# Options of this recipe:
#   --usc-timit DIR   the EMA part of USC-TIMIT
#   --unlabeled DIR   speech without EMA, such as LibriSpeech
#   --noise DIR       noise recordings, whose first 70% is mixed into the training audio
#   --mocha DIR       also score on MOCHA-TIMIT, which is never trained on
#   --stem-e2va DIR   also score on STEM-E2VA, which is never trained on
#   --device NAME     cpu or cuda (default: cuda if nvidia-smi lists a GPU)
#   --overrides DIR   files that change those of the same name in conf/
#
# Systems: large, and small, which is distilled from it. A model may be bundled only if all of its
# training data, the noise included, is under CC BY or a freer licence.
set -euo pipefail

usc_timit='' unlabeled='' noise='' mocha='' stem_e2va='' device='' overrides=''
. "$(dirname "$0")/../../utils/recipe.sh"
. steps/pooled_corpora.sh

[[ -n $usc_timit && -n $unlabeled && -n $noise ]] ||
  die "--usc-timit, --unlabeled and --noise are required; see --help"
unlabeled=$(absolute "$unlabeled") noise=$(absolute "$noise")
system large
system small large
declare_config folds large
declare_config score-english large small
require_extra encoder large small
choose_systems large small
work=${work:-$recipe/work/usc-timit}
start_recipe pooled_configs usc_timit unlabeled noise mocha stem_e2va

train_data=$data/usc-timit
sources=(--noise "$noise" --unlabeled "$unlabeled" --device "$device")

# train_fold SPEAKER: train like `large`, but without this speaker.
train_fold() {
  local dir=$exp/large/loso/$1 set
  for set in train dev; do
    $cmd "$dir/log/$set.log" data-subset --exclude-speaker "$1" "$train_data/$set" "$dir/$set"
  done
  select_configs large folds
  run_step train_encoder --cmd "$train_cmd" --system large "${sources[@]}" \
    "$dir/train" "$dir/dev" "$dir" "$models/large/loso/$1.aai"
}

train_on_all_speakers() {
  select_configs large
  run_step train_encoder --cmd "$train_cmd" --system large "${sources[@]}" \
    "$train_data/train" "$train_data/dev" "$exp/large" "$1"
}

if stage 1 "Import the corpora"; then import_corpora; fi

if stage 2 "Train large, and once more without each speaker" large; then
  for_each train_on_all_speakers "$exp/large/uncalibrated.aai"
  while read -r -u 3 speaker _; do for_each train_fold "$speaker"; done 3<"$train_data/train/spk2utt"
fi

if stage 3 "Calibrate large for unseen speakers" large; then
  folds=()
  while read -r speaker _; do
    folds+=(--fold "$models/large/loso/$speaker.aai")
  done <"$train_data/train/spk2utt"
  $train_cmd "$exp/large/log/calibrate.log" encoder-calibrate --device "$device" "${folds[@]}" \
    "$exp/large/uncalibrated.aai" "$train_data/dev" "$models/large/all.aai"
  score_corpora large "$models/large/all.aai"
fi

if stage 4 "Distil large into small" small; then
  select_configs small
  $train_cmd "$exp/small/log/train.log" streaming-train "${config_options[@]}" --system small \
    "${sources[@]}" --teacher "$models/large/all.aai" --teacher-cache "$exp/small/teacher" \
    "$train_data/train" "$train_data/dev" "$models/small/all.aai"
  score_corpora small "$models/small/all.aai"
fi

finish_recipe --show set=test
echo "To bundle a model, copy $models/NAME/all.aai to pyaai/models/bundled/NAME.aai."
