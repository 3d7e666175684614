# shellcheck shell=bash disable=SC2154
# Lock a work directory, and describe the run's inputs to pyaai.workflow. Sourced by recipe.sh.

# What the stages write in the work directory. A recipe appends any further names.
outputs=(data exp models results.tsv differences.tsv report.html)

# Cancel the jobs that this run, or one that was killed, has left with a scheduler.
_cancel_jobs() {
  local token
  for token in "$PYAAI_JOB_TOKENS"/slurm.*; do
    if [ -e "$token" ]; then cancel_slurm_jobs "$token" || return; fi
  done
  rm -f "${PYAAI_JOB_TOKENS:?}"/*
}

# Only a recipe that declares its configuration files can tell which it does not read.
_check_overrides() {
  if [ -n "${overrides-}" ] && ${_has_declared_configs:-false}; then
    call_workflow python3 check-overrides "$overrides" "${_declarations[@]}" \
      "--config-dir=$conf" ${conf_dirs[@]+"${conf_dirs[@]/#/--config-dir=}"}
  fi
}

_lock_work_dir() {
  local name
  _state_dir=$work/.recipe
  if [ ! -d "$_state_dir" ]; then
    for name in "${outputs[@]}"; do
      [ ! -e "$work/$name" ] || die "$work/$name was not made by a recipe; choose another --work"
    done
  fi
  export PYAAI_JOB_TOKENS=$_state_dir/job_tokens
  mkdir -p "$PYAAI_JOB_TOKENS" || die "$work is not writable; choose another --work"
  acquire_lock python3 "$_state_dir/lock" \
    "another run is using $work; wait for it, or choose another --work"
  _cancel_jobs || die "an earlier run may have left jobs in Slurm, which is unreachable from here"
}

# _start_run SETTING...: the variables whose change moves all outputs to previous.<n>/.
# Its variables have a prefix, which keeps them from shadowing the recipe's variables.
_start_run() {
  local _name _value _options=("--recipe=${recipe##*/}" ${_stage_option:+"$_stage_option"})
  # Hash the files in $overrides, not its path.
  ignore_option overrides
  for _name in "$@"; do
    [ "$_name" != overrides ] || continue
    _value="${_name}[@]"
    for _value in "${!_value-}"; do _options+=("--setting=$_name=$_value"); done
  done
  for _name in $_recipe_options; do _options+=("--option=$_name=$(declare -p "$_name")"); done
  for _name in "$conf" ${conf_dirs[@]+"${conf_dirs[@]}"} ${overrides:+"$overrides"}; do
    _options+=("--config-dir=$_name")
  done
  for _name in "$recipe"/*.sh steps local bin; do _options+=("--script=$_name"); done
  call_workflow python3 start-run "$work" "${_options[@]}" "${outputs[@]/#/--output=}" \
    ${_declarations[@]+"${_declarations[@]}"}
}
