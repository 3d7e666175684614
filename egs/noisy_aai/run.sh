#!/usr/bin/env bash
# Inversion in noise, with and without speech enhancement (Shahrebabaki et al., 2021).
# The speech is USC-TIMIT (--usc-timit), STEM-E2VA (--corpus) or prepared data directories (--data).
# Without any of these, the speakers are simulated.
#
# Example: egs/noisy_aai/run.sh --usc-timit ~/USC-TIMIT --unlabeled ~/LibriSpeech --noise ~/noises
#
# Options of this recipe:
#   --usc-timit DIR      USC-TIMIT's EMA, as distributed; implies --tract-variables
#   --data DIR           a directory with the data directories train, dev and test
#   --tract-variables    predict tract variables instead of sensor positions
#   --unlabeled DIR      audio files without EMA, on which the mismatch enhancers are trained
#                        (default: train one per test speaker, on the other speakers)
#   --noise DIR          noise recordings (default: four generated noises)
#   --protocol NAME      loso (leave one speaker out) trains each inversion network on the other
#                        speakers, and per-speaker on the test speaker (default: loso)
#   --epochs N           epochs of every network (default: from conf/; 10 for simulated speakers)
#   --hidden N,N,...     layer widths of aai-c and aai-mc (default: from conf/)
#   --sentences N        training sentences of each simulated speaker (default: 40)
#   --overrides DIR      configuration files that take precedence over those of conf/
#
# Systems: aai-c and aai-mc, alone or with the prefix dsp-se+, st-match+, mt-match+, st-mismatch+ or
# mt-mismatch+; joint; encoder and encoder-mc. The last two run by default only on a real corpus
# with --protocol per-speaker.
set -euo pipefail

usc_timit=
data=
tract_variables=false
unlabeled=
noise=
protocol=loso
epochs=
hidden=
sentences=40
overrides=
. "$(dirname "$0")/../../utils/recipe.sh"
. steps/noise_stages.sh

case ${usc_timit:+1}${data:+1}${corpus:+1} in
  11*) die "give only one of --usc-timit, --corpus and --data" ;;
esac
[[ -z $transcripts || -z $usc_timit$data ]] || die "--transcripts applies only to --corpus"
usc_timit=$(absolute "$usc_timit")
prepared_data=$(absolute "$data")
corpus=${corpus:-${usc_timit:-$prepared_data}}
import_config=
if [ -n "$usc_timit" ]; then
  tract_variables=true
  import_config=$PWD/egs/usc_timit/conf/import.conf
  conf_dirs+=("$noise_conf/usc-timit")
fi
require_count --sentences "$sentences"
[ -n "$corpus" ] || epochs=${epochs:-10}
choose_noise_systems
start_recipe noise epochs hidden sentences tract_variables unlabeled overrides import_config

if stage 1 "Prepare the data"; then
  sensors=$data
  if $tract_variables; then sensors=$data/sensors; fi
  if [ -n "$usc_timit" ]; then
    local/prepare_usc_timit.sh --config "$import_config" "$usc_timit" "$sensors"
  elif [ -n "$prepared_data" ]; then
    corpus-import-data "$prepared_data" "$sensors"
  elif [ -n "$corpus" ]; then
    local/prepare_stem_e2va.sh ${transcripts:+--transcripts "$transcripts"} "$corpus" "$sensors"
  else
    held_out=$((2 + sentences / 8))
    local/prepare_simulated.sh --train "$sentences" --dev "$held_out" --test "$held_out" "$sensors"
  fi
  if $tract_variables; then
    for set in train dev test; do
      steps/make_tract_variables.sh --cmd "$cmd" --train "$sensors/train" "$sensors/$set" "$data/$set"
    done
  fi
fi

run_noise_stages
