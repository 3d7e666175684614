# shellcheck shell=bash disable=SC2154
# The inversion experiment, for any corpus. See egs/mandarin_ema/run.sh.
#
# A recipe sources utils/recipe.sh and this file, and calls choose_inversion_systems. After
# start_recipe, and a stage 1 that writes $data/{train,dev,test}, it calls run_inversion_stages.
# It may set $use_text to false, which ignores transcripts, and $overrides to a directory of
# configuration files.

use_text=${use_text:-true}
overrides=$(absolute "${overrides-}")
conf_dirs=("$PWD/egs/mandarin_ema/conf")
[ "$conf" -ef "${conf_dirs[0]}" ] || conf_dirs+=("$conf")

# steps/FAMILY_stages.sh defines declare_FAMILY_systems and run_FAMILY_stages.
SYSTEM_FAMILIES=(hmm network encoder streaming)
for family in "${SYSTEM_FAMILIES[@]}"; do
  # shellcheck source=/dev/null
  . "steps/${family}_stages.sh"
done

# choose_inversion_systems [PATTERN...]: matching systems run only if --systems names them.
choose_inversion_systems() {
  local family name defaults=()
  for family in "${SYSTEM_FAMILIES[@]}"; do "declare_${family}_systems"; done
  declare_config score '*'
  for name in "${known_systems[@]}"; do
    matches_any "$name" encoder-loso "$@" || defaults+=("$name")
  done
  choose_systems "${defaults[@]}"
}

# for_each_model FUNCTION PATTERN...: call `FUNCTION SPEAKER SYSTEM` in parallel, for every
# speaker and every matching system that this stage has to build.
for_each_model() {
  local _train_function=$1 name speaker pairs=()
  for name in $(to_build "${@:2}"); do
    while read -r speaker _; do pairs+=("$name/$speaker"); done <"$data/train/spk2utt"
  done
  for_each _call_for_model ${pairs[@]+"${pairs[@]}"}
}

_call_for_model() {
  "$_train_function" "${1#*/}" "${1%%/*}"
  echo "   ${1%%/*} for ${1#*/}" >&2
}

# run_decode ARGUMENT...: run steps/decode.sh with the recipe's job runner and score.conf.
run_decode() {
  local config_options
  select_configs score
  steps/decode.sh --cmd "$cmd" --nj "$nj" ${config_options[@]+"${config_options[@]/#--/--score-}"} "$@"
}

# score_model SYSTEM MODEL DATA_ROOT DIR: score the dev and test sets.
score_model() {
  local set
  for set in dev test; do
    run_decode --label "system=$1" "$2" "$3/$set" "$4/$set"
  done
}

# publish_model SPEAKER SYSTEM: copy the finished model to $models, atomically.
publish_model() {
  mkdir -p "$models/$2"
  cp "$exp/$2/$1/final.aai" "$models/$2/.$1.aai"
  mv "$models/$2/.$1.aai" "$models/$2/$1.aai"
}

split_speaker() {
  local set
  for set in train dev test; do
    $cmd "$data/$1/log/$set.log" data-subset --speaker "$1" "$data/$set" "$data/$1/$set"
  done
}

run_inversion_stages() {
  local set family
  [ -s "$data/train/text" ] || use_text=false

  if stage 2 "Validate the data, and compute features"; then
    for set in train dev test; do $cmd "$data/$set/log/validate.log" data-validate "$data/$set"; done
    check_synchronization
    select_configs frontend
    for set in train dev test; do run_step make_feats --nj "$nj" "$data/$set"; done
    for_each_speaker split_speaker
  fi

  for family in "${SYSTEM_FAMILIES[@]}"; do "run_${family}_stages"; done
  finish_recipe --show set=test
}
