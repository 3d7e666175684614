#!/usr/bin/env bash
# Train a multiple-regression HMM (MR-HMM) on the states from steps/train_hmm.sh.
# Writes DIR/final.aai.
#
# Usage: steps/train_mr_hmm.sh [options] DATA HMM_DIR DIR
#   --blocks N      1 for full transforms, 3 for three blocks (default: 1)
#   --shrinkage N   weight, in frames, of the global regression (default: 30)
#   --config FILE  --nj N  --cmd CMD
#
# Example: steps/train_mr_hmm.sh --blocks 3 data/train exp/hmm exp/mr-hmm-block
set -euo pipefail

blocks=1
shrinkage=30
nj=2
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 3 ] || usage
data=$1 hmm_dir=$2 dir=$3
. "$(dirname "$0")/hmm_common.sh"
require_same_data "$hmm_dir"

accumulate_stats mr mr-hmm-acc-stats --posteriors \
  "$hmm_dir/final.aai" "$feats" "$targets" "scp:$hmm_dir/post.scp"
$cmd "$dir/log/est.log" mr-hmm-est --blocks "$blocks" --shrinkage "$shrinkage" \
  "$hmm_dir/final.aai" "$dir/mr.acc" "$dir/final.aai"
rm "$dir/mr.acc"
