#!/usr/bin/env bash
# Copy a data directory, and add noise to its audio. Each utterance gets one noise and one
# signal-to-noise ratio (SNR), which OUT/utt2condition lists. Training and scoring in noise do not
# need this copy, because they mix on the fly.
#
# Usage: steps/add_noise.sh [options] DATA NOISE OUT
#   --snrs "A B"       SNRs to choose from, in dB (default: 0 5 10 15 20)
#   --part NAME        part of each noise: train (the first 70%), test or all (default: test)
#   --seed N           seed of the random choices (default: 0)
#   --sample-rate HZ   resample before mixing (default: keep the rate)
#   --nj N             number of parallel jobs; it does not affect the result (default: 2)
#   --cmd CMD          job runner (default: run.sh)
#
# Example: steps/add_noise.sh --snrs 5 data/test noises data/test-5dB
set -euo pipefail

snrs=
part="test"
seed=0
sample_rate=
nj=2
cmd=run.sh
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 3 ] || usage
data=$1 noise=$2 out=$3

[ -f "$data/utt2spk" ] || die "$data is not a data directory: it has no utt2spk"
[ ! "$data" -ef "$out" ] || die "OUT must differ from DATA, but both are $out"

nj=$(min "$nj" "$(grep -c '[^[:space:]]' "$data/utt2spk")")
data-split "$data" "$nj"
split=$data/split$nj/JOB
options=(--part "$part" --seed "$seed" ${snrs:+"--snrs=$snrs"} ${sample_rate:+"--sample-rate=$sample_rate"})
if [ -f "$data/segments" ]; then options+=(--segments "$split/segments"); fi

dir=$out/noisy
$cmd JOB=1:"$nj" "$dir/log/add_noise.JOB.log" \
  wav-add-noise "${options[@]}" --conditions "$dir/JOB/utt2condition" \
  "$noise" "scp:$split/wav.scp" "ark,scp,h:$dir/JOB/wav.ark,$dir/JOB/wav.scp"

data-subset "$data" "$out"
# These files describe the clean recordings, so they do not apply to the copy.
(cd "$out" && back_up . segments feats.scp targets.scp cmvn.scp frontend.conf reco2*)
for file in wav.scp utt2condition; do
  for ((job = 1; job <= nj; job++)); do cat "$dir/$job/$file"; done | LC_ALL=C sort -k1,1 >"$out/$file"
done
