#!/usr/bin/env bash
# Inversion on MOCHA-TIMIT, a model for each speaker. --corpus holds the speakers' directories.
#
# Example: egs/mocha/run.sh --corpus ~/mocha --speakers "fsew0 msak0" --systems "hmm dnn"
#
# Options of this recipe:
#   --speakers "A B"     use only these speakers (default: all)
#   --lexicon FILE       train phone HMMs on the sentences' text; 'cmudict' needs no file
#   --use-labels         train phone HMMs on the corpus's phone labels, with no lexicon
#   --data DIR           prepared data directories in place of --corpus; may be repeated
#   --fix                exclude, and list, the utterances that fail validation
#   --overrides DIR      configuration files that override those in conf/
#
# Systems: those of egs/mandarin_ema, whose settings apply unless conf/ has a file of that name.
set -euo pipefail

speakers=
. "$(dirname "$0")/../../local/corpus_recipe.sh"
start_recipe "${import_settings[@]}" speakers

if stage 1 "Import MOCHA-TIMIT, split by sentence number"; then
  import_with local/prepare_mocha.sh ${speakers:+"--speakers=$speakers"}
fi

run_inversion_stages
