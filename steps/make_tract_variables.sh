#!/usr/bin/env bash
# Make a data directory whose channels are the tract variables of another's sensors.
# Run steps/make_feats.sh on the result, and any system trains on it.
#
# Usage: steps/make_tract_variables.sh [options] IN OUT
#   --train DIR   data directory that gives each speaker's medians and palate (default: IN)
#   --cmd CMD     job runner (default: run.sh)
#   --nj N        accepted for consistency with other steps; this step runs one job
#
# Example: steps/make_tract_variables.sh --train data/train data/dev data/tv/dev
set -euo pipefail

train=
cmd=run.sh
nj=1
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 2 ] || usage
require_count --nj "$nj"

sensors=$1
data=$2
dir=$data/tract_variables
train=${train:-$sensors}
for source in "$sensors" "$train"; do
  [ -f "$source/ema.scp" ] || die "$source: the data directory has no ema.scp"
  [ ! "$source" -ef "$data" ] || die "$data: OUT is an input directory, whose sensor tracks would be lost"
done

$cmd "$dir/log/convert.log" \
  ema-tract-variables --train "$train" --write-channels "$dir/channels" "$sensors" \
  "ark,scp,h:$dir/ema.ark,$dir/ema.scp"
grep -E '^ema-tract-variables: (left out|estimated|.* whose reference)' "$dir/log/convert.log" >&2 || true

data-subset "$sensors" "$data"
back_up "$data" targets.scp
mv "$dir/ema.scp" "$dir/channels" "$data/"
