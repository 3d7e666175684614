#!/usr/bin/env bash
# Inversion on your own recordings. --corpus is a directory of audio and EMA files, or of such
# directories. A session.conf in each may hold any option of corpus-import-folder.
#
# Example: egs/template/run.sh --corpus ~/anna --sensor-map sensors.txt --systems "hmm dnn"
#
# Options of this recipe:
#   --sensor-map FILE    lines such as `7 tongue_tip`; sensors named ref* remove head movement
#   --prompts FILE       lines of a recording's name and its prompt, to keep repetitions together
#   --lexicon FILE       pronunciations for --transcripts that are not Mandarin, or 'cmudict'
#   --use-labels         train phone HMMs on the recordings' phone labels, with no lexicon
#   --data DIR           prepared data directories in place of --corpus; may be repeated
#   --fix                exclude, and list, the utterances that fail validation
#   --overrides DIR      configuration files that override those in conf/
#
# Systems: those of egs/mandarin_ema, whose settings apply unless conf/ has a file of that name.
set -euo pipefail

sensor_map=
prompts=
. "$(dirname "$0")/../../local/corpus_recipe.sh"
sensor_map=$(absolute "$sensor_map")
prompts=$(absolute "$prompts")
start_recipe "${import_settings[@]}" sensor_map prompts

# For another layout, replace this stage by commands that write the data directories $data/{train,dev,test}.
if stage 1 "Import the recordings"; then
  import_with corpus-import-folder ${sensor_map:+"--sensor-map=$sensor_map"} \
    ${prompts:+"--prompts=$prompts"}
fi

run_inversion_stages
