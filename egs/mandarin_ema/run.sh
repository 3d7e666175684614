#!/usr/bin/env bash
# Inversion of Mandarin speech, by every system of Xie, Liu, Wang and Su (2015) and by an encoder.
# --corpus takes STEM-E2VA (github.com/zziqian/STEM-E2VA). Without it, the speech is simulated.
#
# Example: egs/mandarin_ema/run.sh --corpus ~/STEM-E2VA --systems "hmm gvp-p2"
#
# Options of this recipe:
#   --use-text BOOL      train phone HMMs if there are transcripts (default: true)
#   --overrides DIR      configuration files that override settings of those in conf/
#   --speakers N         number of simulated speakers (default: 1)
#   --sentences N        training sentences of each simulated speaker (default: 150)
#
# Systems: hmm, mr-hmm, mr-hmm-block, gvp-p1, gvp-p2 and gvp-p2-bic; dnn, dnn-bn, mdn and mdn-bn,
# each also with -paper; dnn-bn-gvp and mdn-bn-gvp, which like gvp-p2 also come with -bic0.3 and
# -bic0.5; dnn-bn-gvp-paper; encoder, encoder-gvp, probe-wav2vec2 and probe-whisper; streaming, a causal
# network; and on request encoder-loso. A simulated run omits the encoders, streaming and some
# variants, unless --systems names them.
set -euo pipefail

use_text=true
overrides=
speakers=1
sentences=150
. "$(dirname "$0")/../../utils/recipe.sh"
. steps/inversion_stages.sh

if [ -n "$corpus" ]; then
  choose_inversion_systems
else
  [ -z "$transcripts" ] || die "--transcripts needs --corpus; simulated speech has its own"
  conf_dirs+=("$conf/simulated")
  choose_inversion_systems 'encoder*' 'probe-*' '*-paper' '*-bn-gvp-bic*' streaming
fi
start_recipe use_text overrides speakers sentences

if stage 1 "Prepare the data"; then
  if [ -n "$corpus" ]; then
    local/prepare_stem_e2va.sh ${transcripts:+--transcripts "$transcripts"} "$corpus" "$data"
  else
    require_count --sentences "$sentences"
    held_out_count=$(min $((2 + sentences / 16)) 50)
    local/prepare_simulated.sh --speakers "$speakers" --train "$sentences" \
      --dev "$held_out_count" --test "$held_out_count" "$data"
  fi
fi

run_inversion_stages
