#!/usr/bin/env bash
# Train a GVP-HMM on the states from steps/train_hmm.sh. Writes DIR/final.aai, and keeps the
# statistics for steps/select_gvp_orders.sh.
#
# Usage: steps/train_gvp.sh [options] DATA HMM_DIR DIR
#   --order P            order of the mean polynomials (default: 2)
#   --variance-order P   order of the variance polynomials (default: 0, static)
#   --shrinkage N        weight, in frames, of the global regression (default: 30)
#   --factors SCP        auxiliary factors, in place of the acoustic features
#   --factor-model FILE  the network whose bottleneck they are, for aai-invert to compute them
#   --track-weight X     see hmm-configure --help (default: the HMM's)
#   --delta-weight X     likewise
#   --low-pass HZ        likewise
#   --system NAME        system name to store in the model (default: gvp-p<order>)
#   --config FILE  --nj N  --cmd CMD
#
# Example: steps/train_gvp.sh --order 2 data/train exp/hmm exp/gvp-p2
set -euo pipefail

order=2
variance_order=0
shrinkage=30
factors=
factor_model=
track_weight=
delta_weight=
low_pass=
system=
nj=2
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 3 ] || usage
require_count --variance-order "$variance_order" 0
[[ -z $factor_model || -n $factors ]] ||
  die "--factor-model requires --factors, the bottleneck features of $factor_model"
data=$1 hmm_dir=$2 dir=$3
. "$(dirname "$0")/hmm_common.sh"
require_same_data "$hmm_dir"
rm -f "$dir/final.aai"

model=$dir/before.aai
$cmd "$dir/log/init.log" gvp-hmm-init --order "$order" --variance-order "$variance_order" \
  ${factors:+--auxiliary} ${factor_model:+--factor-model "$factor_model" --data "$data"} \
  "$hmm_dir/final.aai" "scp:${factors:-$data/feats.scp}" "$model" '&&' \
  hmm-configure ${system:+--system "$system"} ${track_weight:+--track-weight "$track_weight"} \
  ${delta_weight:+--delta-weight "$delta_weight"} ${low_pass:+--low-pass "$low_pass"} \
  "$model" "$model"
echo "--shrinkage=$shrinkage" >"$dir/est.conf"

# The factors table determines which utterances a job accumulates.
for ((job = 1; job <= nj; job++)); do
  filter_by_keys "$data/split$nj/$job/utt2spk" "${factors:-$data/feats.scp}" >"$dir/factors.$job.scp"
  missing_key=$(awk 'FILENAME == ARGV[1] { keys[$1]; next } NF && !($1 in keys) { print $1; exit }' \
    "$dir/factors.$job.scp" "$data/split$nj/$job/utt2spk")
  [ -z "$missing_key" ] || die "${factors:-$data/feats.scp} has no entry for $missing_key"
done

# The passes estimate the means, the variances around them, and the means weighted by those.
passes=$((variance_order ? 3 : 1))
for ((pass = 1; pass <= passes; pass++)); do
  if [ "$pass" -gt 1 ]; then mv "$dir/after.aai" "$model"; fi
  accumulate_stats gvp gvp-hmm-acc-stats --posteriors \
    "$model" "scp:$dir/factors.JOB.scp" "$targets" "scp:$hmm_dir/post.scp"
  $cmd "$dir/log/est.$pass.log" \
    gvp-hmm-est --config "$dir/est.conf" "$model" "$dir/gvp.acc" "$dir/after.aai"
done
mv "$dir/after.aai" "$dir/final.aai"
