# shellcheck shell=bash
# Every egs/*/run.sh sources this file after setting the defaults of its own options.
# It parses the command line and changes to the toolkit's root directory. See docs/recipes.md.

HELP_FOOTER='
Options of every recipe:
  --corpus DIR         the corpus, as distributed
  --transcripts FILE   its transcripts
  --work DIR           the directory for all outputs (default: under work/, beside this script)
  --systems "A B"      build only these systems and their dependencies
  --stage N            run again from this stage (default: skip what is up to date)
  --stop-stage N       stop after this stage
  --nj N               parallel jobs (default: one for each core)
  --cmd CMD            the job runner (default: from cmd.sh), such as "slurm.sh --mem 4G"
  --train-cmd CMD      the job runner that trains networks (default: from cmd.sh, or as --cmd)
  --sync-model MODEL   check with this model that audio and EMA are synchronized (default: none)
'
# The recipe's own options are the lower-case variables that it has set so far.
_recipe_options=$(compgen -v | grep '^[[:lower:]]' | grep -vxF -e "$(compgen -e)" -e extras) || true
train_cmd=
# shellcheck source=egs/mandarin_ema/cmd.sh
. "$(dirname "$0")/cmd.sh"
corpus='' transcripts='' work='' systems='' stage='' stop_stage='' nj=''
sync_model=none
# shellcheck source=utils/parse_options.sh
. "$(dirname "${BASH_SOURCE[0]}")/parse_options.sh"
[ $# -eq 0 ] || die "unexpected argument '$1'; put quotes around a list, and see --help"
# shellcheck disable=SC2034
_stage_option=${stage:+--stage=$stage}
require_count --stage "${stage:=1}" 0
[ -z "$stop_stage" ] || require_count --stop-stage "$stop_stage" "$stage"
. "$utils/jobs.sh"
. "$utils/slurm_queue.sh"
. "$utils/stages.sh"
. "$utils/systems.sh"
. "$utils/work_dir.sh"

export PYAAI_CALLER=$PWD
recipe=$(CDPATH='' cd "$(dirname "$0")" && pwd)
conf=$recipe/conf
nj=${nj:-$(count_cores)}
extras=${extras-}
cd "$utils/.." || exit

# Print a path that is relative to the caller's directory as an absolute one.
# The shell does not expand the tilde of --corpus=~/data.
_resolve_path() {
  case $1 in
    /*) echo "$1" ;;
    \~/*) echo "$HOME/${1#\~/}" ;;
    *) echo "$PYAAI_CALLER/$1" ;;
  esac
}

# absolute PATH: print the absolute path of an existing file or directory; nothing if PATH is empty.
absolute() {
  local path
  [ -n "$1" ] || return 0
  path=$(_resolve_path "$1")
  [ -e "$path" ] || die "$1: there is no such file or directory"
  if [ -d "$path" ]; then
    (cd -P "$path" && pwd)
  else
    echo "$(cd -P "$(dirname "$path")" && pwd)/${path##*/}"
  fi
}

corpus=$(absolute "$corpus")
transcripts=$(absolute "$transcripts")
[[ $sync_model =~ ^(small|large|none)$ ]] || sync_model=$(absolute "$sync_model")

# _resolve_runner VARIABLE: make the job runner in VARIABLE callable from the toolkit's root.
_resolve_runner() {
  local words=${!1} runner path
  if [[ $words == "via_kaldi.sh "*.pl*" --" ]]; then words=${words#* } words=${words% --}; fi
  runner=${words%% *}
  path=$(_resolve_path "$runner")
  if [[ $runner == */* && -f $path ]]; then
    # Through PATH, since $cmd is split at spaces and the caller's directory may contain some.
    PATH=$(dirname "$path"):$PATH
    words=${runner##*/}${words#"$runner"}
  fi
  command -v "${words%% *}" >/dev/null || die "--${1/_/-}: cannot find the job runner '$runner'"
  printf -v "$1" %s "$(adapt_runner "$words")"
}

# ignore_option VARIABLE: a change of this option does not make finished stages stale.
ignore_option() { _recipe_options=$(grep -vx "$1" <<<"$_recipe_options") || true; }

# start_recipe [VARIABLE...]: prepare the environment and the work directory. A change in one of
# the variables, or in the files that it names, moves all outputs to previous.<n>/.
start_recipe() {
  local _corpus_name=${corpus##*/}
  _resolve_runner cmd
  train_cmd=${train_cmd:-$cmd}
  _resolve_runner train_cmd
  work=$(_resolve_path "${work:-$recipe/work/${_corpus_name:-simulated}${transcripts:+-transcribed}}")
  python_bin=$("$utils/make_env.sh" --extras "$extras")
  # shellcheck source=egs/mandarin_ema/path.sh
  . "$recipe/path.sh"
  _check_overrides
  mkdir -p "$work" || die "cannot create $work; choose another --work"
  work=$(absolute "$work")
  # shellcheck disable=SC2034
  data=$work/data exp=$work/exp models=$work/models
  _lock_work_dir
  trap _stop_recipe EXIT
  _start_run corpus transcripts "$@"
}

_stop_recipe() {
  stop_descendants $$
  _cancel_jobs || log_info "warning: the Slurm jobs could not be cancelled; see squeue"
  _interrupt_stage
  release_lock "$_state_dir/lock"
}

# select_configs NAME...: set config_options to read NAME.conf from each of conf_dirs (by default
# conf/), and then from $overrides. Later files take precedence.
select_configs() {
  local directory name
  config_options=()
  for directory in "${conf_dirs[@]-$conf}" ${overrides:+"$overrides"}; do
    for name in "$@"; do
      if [ -f "$directory/$name.conf" ]; then config_options+=("--config=$directory/$name.conf"); fi
    done
  done
}

# run_step NAME ARGUMENT...: run steps/NAME.sh with the files of the last select_configs.
run_step() { "steps/$1.sh" ${config_options[@]+"${config_options[@]}"} --cmd "$cmd" "${@:2}"; }

# check_synchronization: stop if a speaker's audio and EMA are unsynchronized in
# $data/all, or else in $data/{train,dev,test}. Simulated data is not checked.
check_synchronization() {
  local data_root=$data set sets=(train dev test)
  [ "$sync_model" != none ] || return 0
  # Recipes that train on tract variables keep the sensors there.
  if [ -d "$data_root/sensors/all" ]; then data_root+=/sensors; fi
  if [ -d "$data_root/all" ]; then sets=(all); fi
  for set in "${sets[@]}"; do
    if [ -e "$data_root/$set/simulated" ]; then continue; fi
    steps/check_sync.sh --cmd "$cmd" "$sync_model" "$data_root/$set" "$exp/sync/$set.tsv" ||
      die "the synchronization check of $data_root/$set failed; --sync-model none skips it"
  done
}

# for_each FUNCTION ITEM...: call `FUNCTION ITEM` in parallel, dividing $nj and the cores among
# the calls. Do not use it in a condition, where bash would disable `set -e` for the calls.
for_each() {
  local _item_function=$1 _core_count _parallel_count _runner _max_jobs
  shift
  [ $# -gt 0 ] || return 0
  _for_each_count=$((_for_each_count + 1))
  _core_count=$(count_cores)
  _parallel_count=$(min $# "$nj")
  for _runner in "$cmd" "$train_cmd"; do
    _max_jobs=$(get_count_option --max-jobs-run "$_runner")
    _parallel_count=$(min "$_parallel_count" "${_max_jobs:-$nj}")
    _runner=${_runner%% *}
    [ "${_runner##*/}" != run.sh ] || _parallel_count=$(min "$_parallel_count" "$_core_count")
  done
  run_parallel "$_parallel_count" _call_with_divided_limits "$@"
}

_call_with_divided_limits() {
  nj=$(divide_count "$nj" "$_parallel_count")
  limit_cores "$(divide_count "$_core_count" "$_parallel_count")"
  for _runner in cmd train_cmd; do
    _max_jobs=$(get_count_option --max-jobs-run "${!_runner}")
    [ -n "$_max_jobs" ] || continue
    printf -v "$_runner" %s "${!_runner} --max-jobs-run $(divide_count "$_max_jobs" "$_parallel_count")"
  done
  _run_once "$_item_function $1" "$_item_function" "$1"
}

# for_each_speaker FUNCTION [ARGUMENT...]: like for_each, calling `FUNCTION SPEAKER ARGUMENT...`.
for_each_speaker() {
  local _speaker _speakers=() _command=("$@")
  while read -r _speaker _; do _speakers+=("$_speaker"); done <"$data/train/spk2utt"
  for_each _call_for_speaker "${_speakers[@]}"
}

_call_for_speaker() { "${_command[0]}" "$1" "${_command[@]:1}"; }

# finish_recipe [SCORE-TABLE OPTION...]: write and print the results, and list the outputs.
finish_recipe() {
  _finish_stage
  if [ -n "$(find "$exp" -name scores.tsv 2>/dev/null)" ]; then
    echo
    score-table --results "$work/results.tsv" --differences "$work/differences.tsv" \
      --order "${known_systems[*]-}" "$@" "$exp"
    echo
    echo "Results: $work/results.tsv, and differences.tsv beside it"
    steps/make_report.sh --cmd "$cmd" --title "${recipe##*/}: ${work##*/}" \
      ${noise:+--noise "$noise"} "$work"
    echo "Report:  $work/report.html"
  fi
  call_workflow python3 finish-run "$work"
  if [ -d "$models" ]; then
    echo "Models:  $models/<system>/<speaker>.aai"
    printf 'To use one:  . %q; aai-invert --out-dir DIR MODEL AUDIO...\n' "$recipe/path.sh"
  fi
  echo "Finished${stop_stage:+ stage $stop_stage} in $(format_duration $SECONDS)."
}
