# shellcheck shell=bash disable=SC2154
# Importing and scoring several corpora in one recipe. Sourced after utils/recipe.sh by recipes
# with the options --usc-timit, --mocha, --stem-e2va, --device and --overrides.

[ -z "$corpus$transcripts" ] || die "this recipe has an option for each corpus; see --help"
usc_timit=$(absolute "$usc_timit") mocha=$(absolute "$mocha") stem_e2va=$(absolute "$stem_e2va")
overrides=$(absolute "$overrides")
# shellcheck disable=SC2034
conf_dirs=("$conf")
# Files outside conf/ that the results depend on, for start_recipe.
# shellcheck disable=SC2034
pooled_configs=("$PWD"/egs/{usc_timit,mocha}/conf/import.conf "$PWD/egs/pretrained/conf/score-english.conf")
if [ -z "$device" ]; then
  if nvidia-smi --list-gpus 2>/dev/null | grep -q '^GPU'; then device=cuda; else device=cpu; fi
fi

# A corpus is imported into $data/NAME/{train,dev,test}. Its kind is an importer's name, or
# `prepared`.
corpus_names=() corpus_kinds=() corpus_paths=()

# add_corpus NAME KIND PATH: do nothing if PATH is empty.
add_corpus() {
  if [ -n "$3" ]; then corpus_names+=("$1") corpus_kinds+=("$2") corpus_paths+=("$3"); fi
}

# add_prepared_corpus DIR: the corpus is named after DIR, with a number if that name is in use.
add_prepared_corpus() {
  local path name
  path=$(absolute "$1")
  name=${path##*/} name=${name//[^[:alnum:]_.-]/_}
  [[ " all train dev test log ${corpus_names[*]-} " != *" $name "* ]] ||
    name+=-$((${#corpus_names[@]} + 1))
  add_corpus "$name" prepared "$path"
}

add_corpus usc-timit usc-timit "$usc_timit"
add_corpus mocha mocha "$mocha"
add_corpus stem-e2va stem-e2va "$stem_e2va"

import_corpora() {
  local index path dir
  for index in "${!corpus_names[@]}"; do
    path=${corpus_paths[index]} dir=$data/${corpus_names[index]}
    case ${corpus_kinds[index]} in
      usc-timit) local/prepare_usc_timit.sh --config egs/usc_timit/conf/import.conf "$path" "$dir" ;;
      mocha) local/prepare_mocha.sh --config egs/mocha/conf/import.conf --split shared "$path" "$dir" ;;
      stem-e2va) local/prepare_stem_e2va.sh "$path" "$dir" ;;
      prepared) corpus-import-data "$path" "$dir" ;;
    esac
  done
}

# score_corpora SYSTEM MODEL: score each corpus's dev and test sets. As in the literature, only
# speech frames count in the English corpora.
score_corpora() {
  local index name set options
  for index in "${!corpus_names[@]}"; do
    name=${corpus_names[index]} options=(--label "system=$1" --label "corpus=${corpus_names[index]}")
    if matches_any "${corpus_kinds[index]}" usc-timit mocha; then
      options+=(--score-config egs/pretrained/conf/score-english.conf)
    fi
    for set in dev test; do
      steps/decode.sh --cmd "$cmd" --nj "$nj" "${options[@]}" "$2" "$data/$name/$set" \
        "$exp/$1/$name/$set"
    done
  done
}
