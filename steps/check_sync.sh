#!/usr/bin/env bash
# Check that a data directory's audio and EMA are synchronized. Writes each utterance's lag to OUT,
# lists the utterances that are unsynchronized, and fails if a whole speaker is.
#
# Usage: steps/check_sync.sh [options] MODEL DATA OUT
#   --max-speaker-lag SECONDS   the estimated lag of a speaker at which to fail (default: 0.055,
#                               which catches a true lag of 60 ms, as estimates err by about 5 ms)
#   --cmd CMD                   job runner (default: run.sh)
#
# Example: steps/check_sync.sh other_corpus.aai data/all exp/sync/all.tsv
set -euo pipefail

max_speaker_lag=0.055
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 3 ] || usage
model=$1 data=$2 out=$3
[ -f "$data/channels" ] || die "data directory $data has no channels file"

model_channels=$(model-info --get channels "$model" | tr ' ' '\n')
if ! grep -qwF -e "$model_channels" "$data/channels"; then
  log_info "warning: $data is not checked for synchronization, as $model predicts none of its channels"
  exit
fi

log=$(dirname "$out")/log/$(basename "$out" .tsv).log
summary=${log%.log}.txt
rm -f "$summary"
trap '[ ! -f "$summary" ] || cat "$summary" >&2' EXIT
$cmd "$log" ema-sync --max-speaker-lag "$max_speaker_lag" "$model" "$data" "$out" '>' "$summary"
