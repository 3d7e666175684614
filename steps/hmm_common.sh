# shellcheck shell=bash disable=SC2154
# Shared by the HMM steps, which set $cmd, $nj, $data and $dir before they source this file.

[ -f "$data/targets.scp" ] || die "$data has no targets.scp; run steps/make_feats.sh first"
nj=$(min "$nj" "$(grep -c '[^[:space:]]' "$data/utt2spk")")
mkdir -p "$dir/log"
$cmd "$dir/log/split.log" data-split "$data" "$nj"
# shellcheck disable=SC2034
feats=scp:$data/split$nj/JOB/feats.scp targets=scp:$data/split$nj/JOB/targets.scp

# accumulate_stats NAME COMMAND...: run COMMAND in each job, with a statistics file appended as
# its last argument, and sum those files to $dir/NAME.acc.
accumulate_stats() {
  local name=$1 job stats_files=()
  shift
  $cmd JOB=1:"$nj" "$dir/log/acc.$name.JOB.log" "$@" "$dir/$name.JOB.acc"
  for ((job = 1; job <= nj; job++)); do stats_files+=("$dir/$name.$job.acc"); done
  if [ "$nj" -eq 1 ]; then
    mv "${stats_files[0]}" "$dir/$name.acc"
  else
    $cmd "$dir/log/sum.$name.log" hmm-sum-stats "$dir/$name.acc" "${stats_files[@]}"
    rm "${stats_files[@]}"
  fi
}

# require_same_data HMM_DIR: its posteriors are valid only for the same features and channels.
require_same_data() {
  local file
  for file in frontend.conf channels; do
    cmp -s "$data/$file" "$1/$file" || die "$1 was not trained on data with the $file of $data"
  done
}

# filter_by_keys KEYS_FILE FILE: print the lines of FILE whose key is in KEYS_FILE.
filter_by_keys() { awk 'FILENAME == ARGV[1] { keys[$1]; next } $1 in keys' "$1" "$2"; }
