#!/usr/bin/env bash
# Compute a network's bottleneck features. Writes DIR/bottleneck.scp, for the --factors of
# steps/train_gvp.sh.
#
# Usage: steps/make_bottleneck.sh [options] MODEL DATA DIR
#   --nj N      number of parallel jobs (default: 2)
#   --cmd CMD   job runner (default: run.sh)
#
# Example: steps/make_bottleneck.sh exp/dnn-bn/final.aai data/train exp/dnn-bn
set -euo pipefail

nj=2
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 3 ] || usage
model=$1 data=$2 dir=$3
[ -f "$data/feats.scp" ] || die "$data has no feats.scp; run steps/make_feats.sh first"

# The old script file would refer to archives that are about to be replaced.
rm -f "$dir/bottleneck.scp"
nj=$(min "$nj" "$(grep -c '[^[:space:]]' "$data/utt2spk")")
$cmd "$dir/log/split.log" data-split "$data" "$nj"
$cmd JOB=1:"$nj" "$dir/log/bottleneck.JOB.log" \
  nnet-predict --write bottleneck --frontend "$data/frontend.conf" "$model" \
  "scp:$data/split$nj/JOB/feats.scp" "ark,scp:$dir/bottleneck.JOB.ark,$dir/bottleneck.JOB.scp"

for ((job = 1; job <= nj; job++)); do
  cat "$dir/bottleneck.$job.scp"
done | LC_ALL=C sort -k1,1 >"$dir/bottleneck.all.scp"
mv "$dir/bottleneck.all.scp" "$dir/bottleneck.scp"
