#!/usr/bin/env bash
# Compute a data directory's acoustic features, and its EMA at the same frames.
# Adds feats.scp, frontend.conf and, if there is an ema.scp, targets.scp.
#
# Usage: steps/make_feats.sh [options] DATA
#   --config FILE   the front end's settings; feat-configure --help lists them. Later files override
#   --nj N          parallel jobs (default: 2)
#   --cmd CMD       job runner (default: run.sh)
#
# Example: steps/make_feats.sh --nj 4 data/train
set -euo pipefail

config=()
nj=2
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 1 ] || usage
require_count --nj "$nj"

data=$1
features_dir=$data/features
for file in wav.scp utt2spk; do
  [ -f "$data/$file" ] || die "$data is not a data directory: it has no $file"
done

rm -f "$features_dir/feat-cmvn.conf"
feat-configure ${config[@]+"${config[@]/#/--config=}"} "$features_dir"
# These refer to archives that are about to be replaced, and may have been written by the user.
back_up "$data" feats.scp targets.scp frontend.conf

nj=$(min "$nj" "$(grep -c '[^[:space:]]' "$data/utt2spk")")
data-split "$data" "$nj"
split_dir=$data/split$nj/JOB

options=(--config "$features_dir/frontend.conf")
if [ -f "$data/segments" ]; then
  options+=(--segments "$split_dir/segments")
fi
$cmd JOB=1:"$nj" "$features_dir/log/feats.JOB.log" \
  feat-frontend "${options[@]}" "scp:$split_dir/wav.scp" \
  "ark,scp,h:$features_dir/JOB/feats.ark,$features_dir/JOB/feats.scp"

# merge_scripts NAME: concatenate the jobs' NAME.scp into the data directory.
merge_scripts() {
  for ((job = 1; job <= nj; job++)); do
    cat "$features_dir/$job/$1.scp"
  done | LC_ALL=C sort -k1,1 >"$features_dir/$1.scp"
  mv "$features_dir/$1.scp" "$data/$1.scp"
}

if [ -f "$data/ema.scp" ]; then
  $cmd JOB=1:"$nj" "$features_dir/log/targets.JOB.log" \
    ema-sample --config "$features_dir/ema-sample.conf" "scp:$features_dir/JOB/feats.scp" "scp:$split_dir/ema.scp" ark:- \
    '|' feat-add-deltas ark:- "ark,scp,h:$features_dir/JOB/targets.ark,$features_dir/JOB/targets.scp"
  merge_scripts targets
else
  log_info "$data has no ema.scp, so it gets no targets.scp"
fi
cp "$features_dir/frontend.conf" "$data/frontend.conf"
merge_scripts feats
