#!/usr/bin/env bash
# Train one encoder on several corpora, whose sensors may differ, and score it on each of them.
#
# Example: egs/multi_corpus/run.sh --usc-timit ~/USC-TIMIT --stem-e2va ~/STEM-E2VA
#
# Options of this recipe:
#   --usc-timit DIR   the EMA part of USC-TIMIT
#   --mocha DIR       MOCHA-TIMIT, split by sentence as USC-TIMIT is
#   --stem-e2va DIR   STEM-E2VA
#   --data DIR        a data directory, or a directory with train, dev and test; may be repeated
#   --start MODEL     continue from this encoder model
#   --device NAME     cpu or cuda (default: cuda if nvidia-smi lists a GPU)
#   --overrides DIR   files that change those of the same name in conf/
#
# Systems: encoder.

# $data is an array until start_recipe.
# shellcheck disable=SC2128
set -euo pipefail

usc_timit='' mocha='' stem_e2va='' start='' device='' overrides=''
data=()
. "$(dirname "$0")/../../utils/recipe.sh"
. steps/pooled_corpora.sh

for directory in ${data[@]+"${data[@]}"}; do add_prepared_corpus "$directory"; done
unset data # start_recipe reuses the name
[ ${#corpus_names[@]} -gt 0 ] || die "name at least one corpus; see --help"
[[ $start == large ]] || start=$(absolute "$start")
system encoder
declare_config architecture encoder
require_extra encoder encoder
choose_systems encoder
work=${work:-$recipe/work/pooled}
start_recipe pooled_configs corpus_paths start

train_pooled_encoder() {
  if [ -n "$start" ]; then select_configs encoder; else select_configs architecture encoder; fi
  run_step train_encoder --cmd "$train_cmd" --device "$device" --start "$start" \
    "$data/train" "$data/dev" "$exp/encoder" "$1"
}

if stage 1 "Import and combine the corpora"; then
  import_corpora
  for set in train dev test; do
    inputs=()
    for name in "${corpus_names[@]}"; do inputs+=("$data/$name/$set"); done
    $cmd "$data/log/combine.$set.log" data-combine "$data/$set" "${inputs[@]}"
  done
  check_synchronization
fi

if stage 2 "Train one encoder on all corpora" encoder; then
  for_each train_pooled_encoder "$models/encoder/all.aai"
fi

if stage 3 "Score each corpus" encoder; then score_corpora encoder "$models/encoder/all.aai"; fi

finish_recipe --show set=test
