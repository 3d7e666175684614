#!/usr/bin/env bash
# Inversion on the EMA part of USC-TIMIT, a model for each speaker. --corpus is any folder above
# F1/, F5/, M1/ and M3/.
#
# Example: egs/usc_timit/run.sh --corpus ~/USC-TIMIT/EMA --systems "gvp-p2 dnn"
#
# Options of this recipe:
#   --speakers "A B"     use only these speakers (default: all that are there)
#   --lexicon FILE       train phone HMMs, on the .trans files; M3 needs --transcripts too
#   --fix                leave out, and list, the utterances that fail validation
#   --overrides DIR      files that change those of the same name in conf/
#
# Systems: those of egs/mandarin_ema, whose settings apply unless conf/ has a file of that name.
set -euo pipefail

speakers=
. "$(dirname "$0")/../../local/corpus_recipe.sh"
start_recipe "${import_settings[@]}" speakers

if stage 1 "Cut USC-TIMIT into sentences"; then
  import_with local/prepare_usc_timit.sh ${speakers:+"--speakers=$speakers"}
fi

run_inversion_stages
