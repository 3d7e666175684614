# shellcheck shell=bash disable=SC2154
# The systems on pretrained encoders. Sourced by inversion_stages.sh, whose functions it calls.

declare_encoder_systems() {
  system probe-wav2vec2
  system probe-whisper
  system encoder
  system encoder-gvp encoder states
  system encoder-loso
  declare_config encoder encoder-loso
  require_extra encoder 'encoder*' 'probe-*'
}

# train_encoder SYSTEM: one model serves all speakers.
train_encoder() {
  local model=$models/$1/all.aai
  select_configs "$1"
  run_step train_encoder --cmd "$train_cmd" --system "$1" "$data/train" "$data/dev" "$exp/$1" "$model"
  score_model "$1" "$model" "$data" "$exp/$1"
}

# train_encoder_gvp SPEAKER SYSTEM
train_encoder_gvp() {
  local model=$models/encoder/all.aai dir=$exp/$2/$1
  $cmd "$dir/log/bottleneck.log" encoder-feats --model "$model" "$data/$1/train" \
    "ark,scp:$dir/bottleneck.ark,$dir/bottleneck.scp"
  train_tandem "$@" "$model" "$dir/bottleneck.scp"
}

# train_without_speaker SPEAKER
train_without_speaker() {
  select_configs encoder encoder-loso
  run_step encoder_loso --train-cmd "$train_cmd" --nj "$nj" "$data" "$1" "$exp/encoder-loso/$1" \
    "$models/encoder/loso/$1.aai"
}

run_encoder_stages() {
  local name

  if stage 11 "Train on pretrained encoders" 'probe-*' encoder; then
    # One at a time, so that the long training has all the cores.
    for name in $(to_build 'probe-*' encoder); do for_each train_encoder "$name"; done
  fi

  if stage 12 "Train a GVP-HMM on the encoder's bottleneck" encoder-gvp; then
    for_each_model train_encoder_gvp encoder-gvp
  fi

  if stage 13 "Leave each speaker out of the encoder's training" encoder-loso; then
    for_each_speaker train_without_speaker
  fi
}
