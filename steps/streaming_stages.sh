# shellcheck shell=bash disable=SC2154
# The causal network for real-time inversion, stage 14. Sourced by inversion_stages.sh, whose
# functions it calls.

declare_streaming_systems() {
  system streaming
  require_extra train streaming
}

# train_streaming SYSTEM: one model serves all speakers.
train_streaming() {
  local model=$models/$1/all.aai
  select_configs "$1"
  run_step train_streaming --cmd "$train_cmd" "$data/train" "$data/dev" "$exp/$1" "$model"
  score_model "$1" "$model" "$data" "$exp/$1"
}

run_streaming_stages() {
  if stage 14 "Train the causal network" streaming; then
    for_each train_streaming streaming
  fi
}
