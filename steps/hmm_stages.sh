# shellcheck shell=bash disable=SC2154
# The HMM systems, stages 3 to 6. Sourced by inversion_stages.sh, whose functions it calls.

use_labels=${use_labels:-false}

declare_hmm_systems() {
  local name
  # The regression models have many coefficients per state, so they use fewer states than `hmm`.
  system states
  system hmm
  for name in mr-hmm mr-hmm-block gvp-p1 gvp-p2; do system "$name" states; done
  for name in gvp-p2-bic{,0.3,0.5}; do system "$name" gvp-p2; done
  for name in states hmm; do declare_config "$name-triphones" "$name"; done
}

# get_state_source SPEAKER: print `labels`, `text` or `discovered`. Phone HMMs need transcripts
# for at least half of the speaker's training utterances.
get_state_source() {
  local train_dir=$data/$1/train source=discovered file transcribed_count=0
  if $use_text; then source=text file=$train_dir/text; fi
  if $use_labels; then source=labels file=$train_dir/phones.ctm; fi
  if [ -f "${file-}" ]; then
    transcribed_count=$(awk 'NF > 1 && !seen[$1]++ { count++ } END { print count + 0 }' "$file")
  fi
  ((2 * transcribed_count >= $(grep -c '[^[:space:]]' "$train_dir/utt2spk"))) || source=discovered
  echo "$source"
}

# make_transcripts SPEAKER SYSTEM SET: write what the model can align to $exp/SYSTEM/SPEAKER/SET.txt.
make_transcripts() {
  local dir=$exp/$2/$1
  $cmd "$dir/log/text.$3.log" hmm-make-text "$dir/final.aai" "$data/$1/$3" "$dir/$3.txt"
}

# score_hmm SPEAKER SYSTEM ALIGNMENT: score the dev and test sets, and the test set's first pass.
score_hmm() {
  local model=$models/$2/$1.aai dir=$exp/$2/$1 set output_dir options
  for set in dev test; do
    output_dir=$dir/$set options=(--label "system=$2" --label "alignment=$3")
    if [ "$3" = forced ]; then
      make_transcripts "$1" "$2" "$set"
      [ -s "$dir/$set.txt" ] || continue
      output_dir+=-forced options+=(--text "$dir/$set.txt")
    fi
    run_decode "${options[@]}" "$model" "$data/$1/$set" "$output_dir"
    [ "$set" = test ] || continue
    run_decode "${options[@]}" --realign false --label pass=initial \
      "$model" "$data/$1/$set" "$output_dir-initial"
  done
}

# finish_hmm SPEAKER SYSTEM: publish the model, and score each kind of alignment that it supports.
finish_hmm() {
  publish_model "$@"
  if [ "$(get_state_source "$1")" = discovered ]; then
    score_hmm "$@" discovered
  else
    score_hmm "$@" forced
    score_hmm "$@" loop
  fi
}

# train_hmm SPEAKER SYSTEM
train_hmm() {
  local source dir=$exp/$2/$1 options=()
  source=$(get_state_source "$1")
  if [ "$source" = discovered ]; then
    if $use_text || $use_labels; then
      log_info "warning: most utterances of $1 have no transcript, so $2 uses discovered states"
    fi
    select_configs "$2"
  else
    select_configs "$2" "$2-triphones"
    options=("--use-$source" true)
  fi
  run_step train_hmm --nj "$nj" ${options[@]+"${options[@]}"} "$data/$1/train" "$dir"
  if [ "$2" = hmm ]; then
    finish_hmm "$@"
  elif [ "$source" != discovered ]; then
    make_transcripts "$@" test
    [ -s "$dir/test.txt" ] || return 0
    steps/align.sh --cmd "$cmd" --nj "$nj" --text "$dir/test.txt" --textgrids true \
      "$dir/final.aai" "$data/$1/test" "$exp/alignments/$1"
  fi
}

# train_mr_hmm SPEAKER SYSTEM
train_mr_hmm() {
  select_configs "$2"
  run_step train_mr_hmm --nj "$nj" "$data/$1/train" "$exp/states/$1" "$exp/$2/$1"
  finish_hmm "$@"
}

# train_gvp SPEAKER SYSTEM [OPTION...]
train_gvp() {
  select_configs "$2"
  run_step train_gvp --nj "$nj" --system "$2" "${@:3}" "$data/$1/train" "$exp/states/$1" "$exp/$2/$1"
  finish_hmm "$1" "$2"
}

# select_orders SPEAKER SYSTEM: the system's name may end in its BIC penalty.
select_orders() {
  local penalty=${2##*-bic}
  select_configs "$2"
  run_step select_gvp_orders --system "$2" ${penalty:+--bic-penalty "$penalty"} \
    "$exp/${2%-bic*}/$1" "$exp/$2/$1"
  finish_hmm "$@"
}

# train_tandem SPEAKER SYSTEM FACTOR_MODEL FACTORS_SCP
train_tandem() { train_gvp "$1" "$2" --factor-model "$3" --factors "$4"; }

run_hmm_stages() {
  if stage 3 "Train the two-stream HMMs" hmm states; then
    for_each_model train_hmm hmm states
  fi

  if stage 4 "Train the MR-HMMs" 'mr-hmm*'; then
    for_each_model train_mr_hmm 'mr-hmm*'
  fi

  if stage 5 "Train the GVP-HMMs" 'gvp-p?'; then
    for_each_model train_gvp 'gvp-p?'
  fi

  if stage 6 "Choose the GVP-HMM's orders by BIC" 'gvp-p2-bic*'; then
    for_each_model select_orders 'gvp-p2-bic*'
  fi
}
