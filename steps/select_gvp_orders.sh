#!/usr/bin/env bash
# Select each polynomial's order by the Bayesian information criterion (BIC), from the statistics
# that steps/train_gvp.sh kept. Writes DIR/final.aai.
#
# Usage: steps/select_gvp_orders.sh [options] GVP_DIR DIR
#   --bic-penalty X   the penalty ρ; higher values keep fewer coefficients (default: 0.3)
#   --system NAME     system name to store in the model (default: unchanged)
#   --config FILE  --cmd CMD
#
# Example: steps/select_gvp_orders.sh --bic-penalty 0.5 exp/gvp-p2 exp/gvp-p2-bic0.5
set -euo pipefail

bic_penalty=0.3
system=
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 2 ] || usage
gvp_dir=$1 dir=$2

$cmd "$dir/log/est.log" gvp-hmm-est --config "$gvp_dir/est.conf" --bic-penalty "$bic_penalty" \
  "$gvp_dir/before.aai" "$gvp_dir/gvp.acc" "$dir/selected.aai" '&&' \
  hmm-configure ${system:+--system "$system"} "$dir/selected.aai" "$dir/final.aai"
rm "$dir/selected.aai"
