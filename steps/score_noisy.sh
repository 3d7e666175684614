#!/usr/bin/env bash
# Score model files of any system on clean speech, and in every noise at every signal-to-noise
# ratio (SNR). Writes DIR/<system>/scores.tsv. The noisy audio is not stored.
#
# Usage: steps/score_noisy.sh [options] DATA NOISE DIR MODEL...
#   --config FILE        options of noise-score; later files take precedence
#   --snrs "A B"         SNRs in dB (default: 0 5 10 15 20)
#   --label NAME=VALUE   add a column to scores.tsv; may be repeated
#   --log FILE           log file (default: DIR/log/score.log)
#   --cmd CMD            job runner (default: run.sh)
#
# Example: steps/score_noisy.sh data/DP/test noises exp/noisy/DP models/*/DP.aai
set -euo pipefail

config=()
snrs=
label=()
log=
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -ge 4 ] || usage

$cmd "${log:-$3/log/score.log}" noise-score ${config[@]+"${config[@]/#/--config=}"} \
  ${snrs:+"--snrs=$snrs"} ${label[@]+"${label[@]/#/--label=}"} "$@"
