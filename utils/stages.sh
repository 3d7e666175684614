# shellcheck shell=bash disable=SC2154
# Run a recipe's stages. Sourced by recipe.sh. pyaai.workflow decides which of them are stale.

_running_stage='' _variant='' _systems_to_build=()
# These two identify a call of for_each within a stage that builds systems.
_call_id='' _for_each_count=0

# stage N TITLE [PATTERN...]: succeed if this stage must run. With patterns, it builds those systems.
stage() {
  local name options=() decision
  _finish_stage
  [ "$1" -le "${stop_stage:-$1}" ] || return 1
  if [ $# -gt 2 ]; then
    for name in $(chosen_among "${@:3}"); do options+=("--name=$name"); done
    [ ${#options[@]} -gt 0 ] || return 1
  fi
  options+=("--stage=$1" "--title=$2" "--variant=$_variant" ${_declarations[@]+"${_declarations[@]}"})
  decision=$(call_workflow python3 begin-stage "$work" "${options[@]}") || exit
  [ -n "$decision" ] || return 1
  read -ra _systems_to_build <<<"${decision#run}"
  _running_stage=$1 _stage_start_time=$SECONDS _for_each_count=0 _call_id=${3:+stage-$1}
}

_finish_stage() {
  [ -n "$_running_stage" ] || return 0
  call_workflow python3 finish-stage "$work" || exit
  _running_stage='' _call_id=''
  echo "   done in $(format_duration $((SECONDS - _stage_start_time)))" >&2
}

_interrupt_stage() {
  [ -n "$_running_stage" ] || return 0
  call_workflow python3 interrupt-stage "$work" || true
  log_info "stage $_running_stage did not finish; the same command, without --stage, resumes it"
}

# begin_variant NAME: track the following stages separately for each NAME, such as a protocol.
begin_variant() { _variant=$1; }

# to_build PATTERN...: like chosen_among, but omit the systems that are up to date in this stage.
to_build() {
  # shellcheck disable=SC2034
  local chosen=(${_systems_to_build[@]+"${_systems_to_build[@]}"})
  chosen_among "$@"
}

# _run_once NAME COMMAND...: run COMMAND, unless it finished before the stage was interrupted.
_run_once() {
  if [ -z "$_call_id" ]; then
    "${@:2}"
    return
  fi
  _call_id=$(cksum <<<"$_call_id $_for_each_count $1") _for_each_count=0
  local _done_marker=$_state_dir/finished_calls/${_call_id%% *}
  [ ! -e "$_done_marker" ] || return 0
  "${@:2}"
  mkdir -p "${_done_marker%/*}"
  touch "$_done_marker"
}
