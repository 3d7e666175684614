# shellcheck shell=bash
# Parse a job runner's `[JOB=1:N] LOG COMMAND...`. Source this after parse_options.sh.
# It sets placeholder (empty for a single job), first_job, last_job, log_pattern and command_words.

placeholder='' first_job=1 last_job=1
if [[ ${1-} =~ ^([A-Za-z_][A-Za-z0-9_]*)=([^:/]*)(:([^/]*))?$ ]]; then
  placeholder=${BASH_REMATCH[1]} first_job=${BASH_REMATCH[2]} last_job=${BASH_REMATCH[4]}
  [ -n "${BASH_REMATCH[3]}" ] || last_job=$first_job
  require_count "the first job in $1" "$first_job"
  require_count "the last job in $1" "$last_job" "$first_job"
  shift
fi
[ $# -ge 2 ] || usage
log_pattern=$1
shift
# shellcheck disable=SC2034
command_words=("$@")

# Succeed if the text ends in the path of an existing file, which may follow `ark:` or `--name=`.
ends_in_path() {
  local text=$1
  while [[ $text == */* && $text == *"$placeholder"* ]]; do
    [ ! -e "$text" ] || return 0
    [[ $text == *[:=,\ \'\"]* ]] || break
    text=${text#*[:=,\ \'\"]}
  done
  return 1
}

# substitute_job_id TEXT JOB_ID: set `substituted` to TEXT with JOB_ID in place of the placeholder.
substitute_job_id() {
  local remainder=$1 consumed='' prefix name_suffix
  substituted=
  while [[ -n $placeholder && $remainder == *"$placeholder"* ]]; do
    prefix=${remainder%%"$placeholder"*}
    remainder=${remainder#*"$placeholder"}
    consumed+=$prefix$placeholder
    name_suffix=$remainder
    [[ $remainder != */* ]] || name_suffix=${remainder%%/*}/
    if ends_in_path "$consumed$name_suffix"; then
      substituted+=$prefix$placeholder
    else
      substituted+=$prefix$2
    fi
  done
  substituted+=$remainder
}

# fail_job JOB_ID [DETAIL]: exit with an error that shows the end of the job's log.
fail_job() {
  local log_tail='it wrote no log'
  substitute_job_id "$log_pattern" "$1"
  if [ -e "$substituted" ]; then
    log_tail="$substituted ends:"$'\n'"$(tail -n 12 "$substituted" | sed 's/^/    /')"
  fi
  die "${placeholder:+job $1 }failed; $log_tail${2:+$'\n'$2}"
}

substitute_job_id "$log_pattern" "$first_job"
if [[ $last_job -gt $first_job && $substituted == "$log_pattern" ]]; then
  die "$log_pattern: the log's name needs $placeholder in it, or the jobs would share one log"
fi
