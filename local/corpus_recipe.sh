# shellcheck shell=bash disable=SC2034,SC2119,SC2128,SC2154
# Sourced in place of utils/recipe.sh by the recipes that import a corpus and train every system
# on it. It adds the options --data, --lexicon, --use-labels, --fix and --overrides.

data=()
lexicon=
use_labels=false
fix=false
overrides=
# shellcheck source=utils/recipe.sh
. "$(dirname "${BASH_SOURCE[0]}")/../utils/recipe.sh"
. steps/inversion_stages.sh

# The variables for start_recipe: a change in one of them makes earlier results stale.
import_settings=(lexicon fix overrides prepared_dirs)

# start_recipe overwrites $data, and names the work directory after $corpus.
prepared_dirs=()
for _directory in ${data[@]+"${data[@]}"}; do
  [ -n "$_directory" ] || die "--data needs a directory"
  _directory=$(absolute "$_directory")
  prepared_dirs+=("$_directory")
done
if [ ${#prepared_dirs[@]} -gt 0 ]; then
  [ -z "$corpus$transcripts$lexicon" ] ||
    die "--data conflicts with --corpus, --transcripts and --lexicon, which apply to an import"
  corpus=${prepared_dirs[0]}
fi
unset data
[ -n "$corpus" ] || die "give the recordings with --corpus, or data directories with --data; see --help"
[ "$lexicon" = cmudict ] || lexicon=$(absolute "$lexicon")
choose_inversion_systems

# import_with COMMAND...: run an importer with conf/import.conf and the user's options. With
# --data, combine the prepared data directories instead.
import_with() {
  if [ ${#prepared_dirs[@]} -gt 0 ]; then
    corpus-import-data --fix="$fix" ${speakers:+"--speakers=$speakers"} \
      "${prepared_dirs[@]}" "$data"
    return
  fi
  select_configs import
  if $fix; then config_options+=(--fix=true); fi
  "$@" ${config_options[@]+"${config_options[@]}"} ${lexicon:+"--lexicon=$lexicon"} \
    ${transcripts:+"--transcripts=$transcripts"} "$corpus" "$data"
}
