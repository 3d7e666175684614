#!/usr/bin/env bash
# Inversion in noise on HPRC, by the protocol of Shahrebabaki et al. (2021): tract variables, the
# normal speaking rate, 80/10/10, and each speaker left out in turn.
#
# Example: egs/hprc/run.sh --corpus ~/HPRC --noise ~/aurora2/noises
#
# Options of this recipe:
#   --noise DIR          Aurora 2's noises, or others (default: four generated noises)
#   --speakers "A B"     use only these speakers (default: all)
#   --fix                exclude, and list, the utterances that fail validation
#   --protocol NAME      loso or per-speaker (default: loso)
#   --epochs N           train every network this long (default: from egs/noisy_aai/conf)
#
# Systems: those of egs/noisy_aai, with its settings.
set -euo pipefail

noise=
speakers=
fix=false
protocol=loso
epochs=
. "$(dirname "$0")/../../utils/recipe.sh"
. steps/noise_stages.sh

[ -n "$corpus" ] || die "name HPRC's directory with --corpus; see --help"
[ -z "$transcripts" ] || die "no system of this recipe uses --transcripts"
[ -n "$noise" ] || log_info "without --noise, the noises are generated ones and not the paper's"
conf_dirs+=("$conf")
choose_noise_systems
start_recipe noise speakers fix epochs

if stage 1 "Import HPRC, and derive tract variables"; then
  local/prepare_hprc.sh --config "$conf/import.conf" --speakers "$speakers" --fix "$fix" \
    "$corpus" "$data"
fi

run_noise_stages
