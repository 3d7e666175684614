# shellcheck shell=bash disable=SC2154
# The stages of the experiment on inversion in noise, for any corpus. See egs/noisy_aai/run.sh.
#
# A recipe sets the defaults of $noise, $protocol and $epochs, and optionally of $hidden, $unlabeled
# and $overrides. It sources utils/recipe.sh and this file, and calls choose_noise_systems and
# start_recipe. Its stage 1 writes $data/{train,dev,test}. It then calls run_noise_stages.

noise_conf=${noise_conf:-$PWD/egs/noisy_aai/conf}
conf_dirs=("$noise_conf")
dnn_enhancers=(st-match mt-match st-mismatch mt-mismatch)

choose_noise_systems() {
  local inverter enhancer default_systems
  noise=$(absolute "$noise")
  unlabeled=$(absolute "${unlabeled-}")
  overrides=$(absolute "${overrides-}")
  [ -z "$epochs" ] || require_count --epochs "$epochs"
  case $protocol in
    # Joint training starts from the best enhancer that the protocol allows.
    loso) joint_start=mt-mismatch+aai-c ;;
    per-speaker) joint_start=mt-match+aai-c ;;
    *) die "--protocol must be loso or per-speaker, not '$protocol'" ;;
  esac
  for inverter in aai-c aai-mc; do
    system "$inverter"
    for enhancer in dsp-se "${dnn_enhancers[@]}"; do system "$enhancer+$inverter" "$inverter"; done
  done
  system joint "$joint_start"
  default_systems=("${known_systems[@]}")
  system encoder
  system encoder-mc encoder
  # The encoder systems need a download, and leave-one-speaker-out trains a pair per speaker.
  if [ -n "$corpus" ] && [ "$protocol" = per-speaker ]; then default_systems+=(encoder-mc); fi
  declare_config enhancer '*+*'
  declare_config networks 'aai-*' '*+*' joint
  declare_config score '*'
  require_extra train '*'
  require_extra quality '*+*'
  require_extra encoder encoder
  choose_systems "${default_systems[@]}"
  outputs+=(tables)
  # Both protocols share stages 1 to 3.
  ignore_option protocol
}

# get_model_path SYSTEM SPEAKER: print the path of the model that is tested on SPEAKER.
get_model_path() {
  if [ "$protocol" = loso ]; then
    echo "$models/$1/loso/$2.aai"
  elif [[ $1 == encoder* ]]; then
    echo "$models/$1/all.aai"
  else
    echo "$models/$1/$2.aai"
  fi
}

# get_inverter_data SPEAKER: print the directory of the train and dev sets for SPEAKER's model.
get_inverter_data() {
  if [ "$protocol" = loso ]; then echo "$data/$1/others"; else echo "$data/$1"; fi
}

# is_shared_enhancer NAME: succeed if one enhancer serves all test speakers, because it is trained
# on all of them (match) or on none of them (--unlabeled).
is_shared_enhancer() { [[ $1 == *-match || -n $unlabeled ]]; }

# get_enhancer_path NAME SPEAKER: print the path of the enhancer that is tested on SPEAKER.
get_enhancer_path() {
  if is_shared_enhancer "$1"; then echo "$exp/$1/all.se"; else echo "$exp/$1/$2.se"; fi
}

# needs_build PATTERN: succeed if the current stage has to build a system that matches PATTERN.
needs_build() { [ -n "$(to_build "$1")" ]; }

# for_each_speaker_job FUNCTION NAME...: call `FUNCTION NAME/SPEAKER` for all pairs, in parallel.
for_each_speaker_job() {
  local name speaker pairs=()
  for name in "${@:2}"; do
    while read -r speaker _; do pairs+=("$name/$speaker"); done <"$data/train/spk2utt"
  done
  for_each "$1" "${pairs[@]}"
}

check_speaker_count() {
  speaker_count=$(grep -c . "$data/train/spk2utt")
  [ "$speaker_count" -lt 2 ] || return 0
  [ "$protocol" != loso ] || die "--protocol loso needs two speakers; use --protocol per-speaker"
  if [ -z "$unlabeled" ] && wanted '*-mismatch+*'; then
    die "the mismatch systems need two speakers or --unlabeled; omit them from --systems"
  fi
}

# split_speaker SPEAKER: write the subsets with only SPEAKER, and those without SPEAKER.
split_speaker() {
  local set log_directory=$data/$1/log
  for set in train dev test; do
    $cmd "$log_directory/$set.log" data-subset --speaker "$1" "$data/$set" "$data/$1/$set"
    if [ "$set" != test ] && [ "$speaker_count" -gt 1 ]; then
      $cmd "$log_directory/others-$set.log" \
        data-subset --exclude-speaker "$1" "$data/$set" "$data/$1/others/$set"
    fi
  done
}

# train_enhancer NAME/SPEAKER: SPEAKER is "all" for a shared enhancer.
train_enhancer() {
  local name=${1%%/*} speaker=${1#*/} multi_task=false
  local speech=("$data/train" "$data/dev") conf_dirs=("${conf_dirs[@]}")
  if [[ $name == mt-* ]]; then multi_task=true; fi
  if [[ $name == *-mismatch && -n $unlabeled ]]; then
    speech=("$unlabeled" "$unlabeled")
    conf_dirs+=("$noise_conf/unlabeled")
  elif [[ $name == *-mismatch ]]; then
    speech=("$data/$speaker/others/train" "$data/$speaker/others/dev")
  fi
  select_configs enhancer networks
  $train_cmd "$exp/$name/log/$speaker.log" nnet-se-train "${config_options[@]}" \
    ${epochs:+--epochs "$epochs"} --multi-task "$multi_task" \
    --frontend "$data/train/frontend.conf" \
    "${speech[@]}" "$noise" "$(get_enhancer_path "$name" "$speaker")"
}

# measure_enhancer NAME/SPEAKER: the NAME "baselines" stands for noisy speech and log-MMSE.
measure_enhancer() {
  local name=${1%%/*} speaker=${1#*/} options=()
  if [ "$name" != baselines ]; then
    options=(--skip-baselines "--enhancer=$name=$(get_enhancer_path "$name" "$speaker")")
  fi
  $cmd "$exp/quality/log/$name.$speaker.log" noise-quality ${options[@]+"${options[@]}"} \
    "$data/$speaker/test" "$noise" "$exp/quality/$speaker"
}

build_enhancers() {
  local name speaker names=() jobs=()
  for name in "${dnn_enhancers[@]}"; do
    needs_build "$name+*" || continue
    names+=("$name")
    if is_shared_enhancer "$name"; then
      jobs+=("$name/all")
    else
      while read -r speaker _; do jobs+=("$name/$speaker"); done <"$data/train/spk2utt"
    fi
  done
  for_each train_enhancer ${jobs[@]+"${jobs[@]}"}
  for_each_speaker_job measure_enhancer baselines ${names[@]+"${names[@]}"}
}

# train_inverter SPEAKER SYSTEM TOOL [ARGUMENT...]: the arguments follow the data directories.
train_inverter() {
  local sets options=(--system "$2" ${epochs:+--epochs "$epochs"})
  sets=$(get_inverter_data "$1")
  if [ -n "${hidden-}" ] && [ "$2" != joint ]; then options+=(--hidden "$hidden"); fi
  select_configs "$2" networks
  $train_cmd "$exp/$protocol/$1/log/$2.log" "$3" "${config_options[@]}" "${options[@]}" \
    "$sets/train" "$sets/dev" "${@:4}" "$(get_model_path "$2" "$1")"
}

# add_enhancers SPEAKER
add_enhancers() {
  local system name options
  for system in $(to_build '*+*'); do
    name=${system%+*} options=()
    [ "$name" = dsp-se ] || options=(--enhancer "$(get_enhancer_path "$name" "$1")")
    $cmd "$exp/$protocol/$1/log/$system.log" model-add-enhancer --name "$name" \
      ${options[@]+"${options[@]}"} "$(get_model_path "${system#*+}" "$1")" \
      "$(get_model_path "$system" "$1")"
  done
}

# train_joint_system SPEAKER
train_joint_system() {
  train_inverter "$1" joint nnet-joint-train "$noise" "$(get_model_path "$joint_start" "$1")"
  $cmd "$exp/$protocol/$1/log/quality.log" noise-quality --skip-baselines \
    "--enhancer=joint=$(get_model_path joint "$1")" "$data/$1/test" "$noise" "$exp/$protocol/$1"
}

# train_encoders SPEAKER: the speaker to leave out, or "all" with --protocol per-speaker.
train_encoders() {
  local sets=$data options=(--cmd "$train_cmd" ${epochs:+--epochs "$epochs"})
  [ "$protocol" = per-speaker ] || sets=$(get_inverter_data "$1")
  if needs_build encoder; then
    select_configs encoder
    run_step train_encoder "${options[@]}" "$sets/train" "$sets/dev" \
      "$exp/encoder/$protocol/$1" "$(get_model_path encoder "$1")"
  fi
  needs_build encoder-mc || return 0
  select_configs encoder-mc
  run_step train_encoder "${options[@]}" --system encoder-mc --noise "$noise" \
    --start "$(get_model_path encoder "$1")" "$sets/train" "$sets/dev" \
    "$exp/encoder-mc/$protocol/$1" "$(get_model_path encoder-mc "$1")"
}

# get_enhancer_name SYSTEM: print the part before "+", or "none".
get_enhancer_name() {
  if [[ $1 == *+* ]]; then echo "${1%+*}"; else echo none; fi
}

# score_systems ENHANCER/SPEAKER: the systems of one enhancer form one job, which runs it once.
score_systems() {
  local name=${1%%/*} speaker=${1#*/} system model_paths=()
  for system in $(to_build '*'); do
    if [ "$(get_enhancer_name "$system")" = "$name" ]; then
      model_paths+=("$(get_model_path "$system" "$speaker")")
    fi
  done
  select_configs score
  run_step score_noisy --label "protocol=$protocol" \
    --log "$exp/$protocol/$speaker/log/score.$name.log" \
    "$data/$speaker/test" "$noise" "$exp/$protocol/$speaker" "${model_paths[@]}"
}

run_noise_stages() {
  local set system generates_noise=false
  if [ -z "$noise" ]; then noise=$data/noise generates_noise=true; fi

  check_speaker_count

  if stage 2 "Compute features, and split the data by speaker"; then
    check_synchronization
    if $generates_noise; then $cmd "$data/log/noise.log" noise-generate "$noise"; fi
    select_configs frontend
    for set in train dev; do run_step make_feats --nj "$nj" "$data/$set"; done
    for_each_speaker split_speaker
  fi

  if stage 3 "Train the enhancers, and measure their speech quality" '*+*'; then
    build_enhancers
  fi

  begin_variant "$protocol"
  if stage 4 "Train on clean speech, $protocol" aai-c; then
    for_each_speaker train_inverter aai-c nnet-train
  fi

  if stage 5 "Train on multi-condition speech, $protocol" aai-mc; then
    for_each_speaker train_inverter aai-mc nnet-mc-train "$noise"
  fi

  if stage 6 "Combine the enhancers with the inversion networks" '*+*'; then
    for_each_speaker add_enhancers
  fi

  if stage 7 "Train an enhancer and an inversion network jointly" joint; then
    for_each_speaker train_joint_system
  fi

  if stage 8 "Train on a pretrained encoder, $protocol" 'encoder*'; then
    if [ "$protocol" = loso ]; then for_each_speaker train_encoders; else train_encoders all; fi
  fi

  if stage 9 "Score every noise at every SNR" '*'; then
    # shellcheck disable=SC2046 # Enhancer names contain no spaces.
    for_each_speaker_job score_systems \
      $(for system in $(to_build '*'); do get_enhancer_name "$system"; done | sort -u)
  fi

  if stage 10 "Build the paper's tables"; then
    $cmd "$exp/$protocol/log/tables.log" noise-report "$exp/$protocol" "$exp/quality" "$noise" \
      "$work/tables/$protocol" '>' "$exp/$protocol/tables.txt"
    cat "$exp/$protocol/tables.txt"
  fi

  finish_recipe --pool noise --show snr_db=0
}
