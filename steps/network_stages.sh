# shellcheck shell=bash disable=SC2154
# The feed-forward networks and their tandem systems, stages 7 to 9. Sourced by
# inversion_stages.sh; it calls functions of that file and of hmm_stages.sh.

networks=({dnn,mdn}{,-bn}{-paper,})

declare_network_systems() {
  local name
  for name in "${networks[@]}"; do system "$name"; done
  for name in {dnn,mdn}-bn; do
    system "$name-gvp" states "$name"
    system "$name-gvp-bic0.3" "$name-gvp"
    system "$name-gvp-bic0.5" "$name-gvp"
  done
  system dnn-bn-gvp-paper states dnn-bn-paper
  declare_config networks "${networks[@]}"
  require_extra train "${networks[@]}"
}

train_network() {
  select_configs "$2" networks
  run_step train_nnet --cmd "$train_cmd" --system "$2" "$data/$1/train" "$data/$1/dev" "$exp/$2/$1"
  publish_model "$@"
  score_model "$2" "$models/$2/$1.aai" "$data/$1" "$exp/$2/$1"
}

train_on_bottleneck() {
  local network=$models/${2/-gvp/}/$1.aai dir=$exp/$2/$1
  steps/make_bottleneck.sh --cmd "$cmd" --nj "$nj" "$network" "$data/$1/train" "$dir"
  train_tandem "$@" "$network" "$dir/bottleneck.scp"
}

run_network_stages() {
  if stage 7 "Train the networks" "${networks[@]}"; then
    for_each_model train_network "${networks[@]}"
  fi

  if stage 8 "Train GVP-HMMs on bottleneck features" '*-bn-gvp'{,-paper}; then
    for_each_model train_on_bottleneck '*-bn-gvp'{,-paper}
  fi

  if stage 9 "Select the tandem systems' polynomial orders by BIC" '*-bn-gvp-bic*'; then
    for_each_model select_orders '*-bn-gvp-bic*'
  fi
}
