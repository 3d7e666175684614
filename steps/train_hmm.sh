#!/usr/bin/env bash
# Train a two-stream HMM with discovered states or tied triphones. Writes DIR/final.aai, and
# DIR/post.scp: the training set's state posteriors, computed without its EMA.
#
# Usage: steps/train_hmm.sh [options] DATA DIR
#   --use-text BOOL        train triphones from DATA/text, with a flat start (default: false)
#   --use-labels BOOL      train triphones from the phones and times in DATA/phones.ctm, without
#                          a lexicon (default: false)
#   --states N             maximum number of states (default: 512 discovered, 2500 tied)
#   --frames-per-state N   minimum average number of frames per state (default: 50)
#   --states-per-phone N   left-to-right states per phone (default: 5, or 3 with --use-labels)
#   --mono-passes N        training passes with monophones (default: 4, or 1 with --use-labels)
#   --passes N             training passes with the final states (default: 3)
#   --acoustic-scale X     see hmm-configure --help (default: 0.2)
#   --track-weight X       likewise (default: 0.02)
#   --delta-weight X       likewise (default: 0.5)
#   --low-pass HZ          likewise (default: 12)
#   --config FILE  --nj N  --cmd CMD
#
# Utterances without a usable transcript are left out of phone training, and named in warnings.
#
# Example: steps/train_hmm.sh --states 128 data/train exp/hmm
set -euo pipefail

use_text=false
use_labels=false
states=
frames_per_state=50
states_per_phone=
mono_passes=
passes=3
acoustic_scale=0.2
track_weight=0.02
delta_weight=
low_pass=
nj=2
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 2 ] || usage
if $use_labels; then
  # Labelled phones are as short as 30 ms, and their times replace the flat start's passes.
  states_per_phone=${states_per_phone:-3} mono_passes=${mono_passes:-1}
fi
mono_passes=${mono_passes:-4}
require_count --mono-passes "$mono_passes" 0
require_count --passes "$passes" 0
data=$1 dir=$2
. "$(dirname "$0")/hmm_common.sh"
rm -f "$dir/final.aai"

has_phones=false
if $use_text || $use_labels; then has_phones=true; fi
states=${states:-$($has_phones && echo 2500 || echo 512)}
size_options=(--states "$states" --frames-per-state "$frames_per_state")
model=$dir/current.aai
$cmd "$dir/log/init.log" hmm-init --use-text "$use_text" --use-labels "$use_labels" \
  ${states_per_phone:+--states-per-phone "$states_per_phone"} "${size_options[@]}" "$data" "$model"

text_options=()
train_feats=$feats
if $has_phones; then
  $cmd "$dir/log/text.log" hmm-make-text "$model" "$data" "$dir/text"
  grep '^hmm-make-text: warning' "$dir/log/text.log" >&2 || true
  text_options=(--text "$dir/text")
  # The transcribed utterances are split again, so that no job is empty.
  full_data_nj=$nj
  nj=$(min "$nj" "$(grep -c '' "$dir/text")")
  for ((job = 1; job <= nj; job++)); do
    filter_by_keys "$dir/text" "$data/feats.scp" | awk -v nj="$nj" -v job="$job" \
      '(NR - 1) % nj + 1 == job' >"$dir/feats.$job.scp"
  done
  train_feats=scp:$dir/feats.JOB.scp
fi
train_targets=$($has_phones && echo "scp:$data/targets.scp" || echo "$targets")

# In training, the measured tracks have the same weight as the audio.
align_command=(hmm-align ${text_options[@]+"${text_options[@]}"} --track-weight 1
  --targets "$train_targets" "$model" "$train_feats")
viterbi_options=(--acoustic-scale 1 --beam 50 --text-beam 500)
# A low acoustic scale flattens the posteriors, so that a flat start can leave its first alignment.
forward_backward_options=(--posteriors true --acoustic-scale 0.05 --text-beam 25)

# run_passes NAME PASS_COUNT ALIGNER_OPTION...: re-estimate $model in place.
run_passes() {
  local pass
  for ((pass = 1; pass <= $2; pass++)); do
    accumulate_stats "$1$pass" "${align_command[@]}" "${@:3}" ark:/dev/null --stats
    $cmd "$dir/log/est.$1$pass.log" hmm-est "$model" "$dir/$1$pass.acc" "$model"
    rm "$dir/$1$pass.acc"
  done
}

if $has_phones; then
  run_passes mono "$mono_passes" "${forward_backward_options[@]}"
  accumulate_stats tree "${align_command[@]}" "${viterbi_options[@]}" ark:- '|' \
    hmm-acc-tree-stats "$model" "$train_feats" "$train_targets" ark:-
  $cmd "$dir/log/tree.log" hmm-build-tree "${size_options[@]}" "$model" "$dir/tree.acc" "$model"
  rm "$dir/tree.acc"
fi
run_passes pass "$passes" "${viterbi_options[@]}"
nj=${full_data_nj:-$nj}

# Inversion aligns without EMA, so the articulatory stream is re-estimated on such posteriors.
$cmd "$dir/log/configure.log" \
  hmm-configure --acoustic-scale "$acoustic_scale" --track-weight "$track_weight" \
  ${delta_weight:+--delta-weight "$delta_weight"} ${low_pass:+--low-pass "$low_pass"} \
  "$model" "$model"
"$(dirname "$0")/align.sh" --cmd "$cmd" --nj "$nj" ${text_options[@]+"${text_options[@]}"} \
  --posteriors true "$model" "$data" "$dir"
accumulate_stats final hmm-acc-stats --posteriors "$model" "$feats" "$targets" "scp:$dir/post.scp"
cp "$data/frontend.conf" "$data/channels" "$dir"
$cmd "$dir/log/est.final.log" hmm-est --articulatory-only "$model" "$dir/final.acc" "$dir/final.aai"
rm "$model" "$dir/final.acc"
