#!/usr/bin/env bash
# Align a data directory's audio to an HMM's states. Writes DIR/ali.scp, or DIR/post.scp.
#
# Usage: steps/align.sh [options] MODEL DATA DIR
#   --use-text BOOL     force-align to DATA/text; otherwise use the audio alone (default: false)
#   --text FILE         force-align the utterances in FILE, such as hmm-make-text writes, and
#                       align the others in the phone loop
#   --posteriors BOOL   write forward-backward posteriors, not the Viterbi path (default: false)
#   --textgrids BOOL    also write the alignments to DIR/textgrids/ (default: false)
#   --nj N  --cmd CMD
#
# Example: steps/align.sh --use-text --textgrids exp/hmm/final.aai data/test exp/ali_test
set -euo pipefail

use_text=false
text=
posteriors=false
textgrids=false
nj=2
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 3 ] || usage
if $posteriors && $textgrids; then die "--textgrids conflicts with --posteriors"; fi
model=$1 data=$2 dir=$3
. "$(dirname "$0")/hmm_common.sh"

name=$($posteriors && echo post || echo ali)
options=(--posteriors "$posteriors")
if [ -n "$text" ]; then
  options+=(--text "$text" --allow-missing-text true)
elif $use_text; then
  options+=(--text "$data/text")
fi
rm -f "$dir/$name.scp"
$cmd JOB=1:"$nj" "$dir/log/$name.JOB.log" \
  hmm-align "${options[@]}" "$model" "$feats" "ark,scp:$dir/$name.JOB.ark,$dir/$name.JOB.scp"
for ((job = 1; job <= nj; job++)); do cat "$dir/$name.$job.scp"; done >"$dir/$name.all"
mv "$dir/$name.all" "$dir/$name.scp"

if $textgrids; then
  $cmd "$dir/log/textgrids.log" ali-to-textgrid "$model" "scp:$dir/ali.scp" "$dir/textgrids"
fi
