# shellcheck shell=bash disable=SC2154
# Prepare jobs for a scheduler. Source this after job_line.sh.
#
# The scheduler gets only a script with a plain name, which calls run.sh on the node. Quoting,
# pipes and logs are therefore the same with every runner.

# How long a file may take to become visible on another machine. NFS caches for 60 s by default.
FILE_TIMEOUT_SECONDS=${PYAAI_FILE_TIMEOUT:-80}
require_count PYAAI_FILE_TIMEOUT "$FILE_TIMEOUT_SECONDS"

# Variables that describe the submitting machine, its login session or its scheduler job.
HOST_VARIABLES='^(_|PWD|OLDPWD|SHLVL|SHELLOPTS|BASH.*|HOST|HOSTNAME|TMP|TMPDIR|TEMP|DISPLAY|SSH_.*'
HOST_VARIABLES+='|XDG_(RUNTIME|SESSION).*|DBUS_.*|KRB5CCNAME|.*_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL'
HOST_VARIABLES+='|(SLURMD?|SGE|PBS|LSB|LSF|JOB|PMIX?)_.*|NSLOTS|E?UID|PPID)$'
# Variables that must not be written to a file.
SECRET_VARIABLES='(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS|KEY)(_|$)'
# HF_TOKEN_PATH names a file, and is not itself a secret.
PATH_VARIABLES='_(PATH|FILE|DIR)$'

# open_submission PARENT KIND: create $job_dir, for the script and the jobs' status files, and the
# file $job_token. Jobs run only while the token exists, so removing it cancels them.
open_submission() {
  local job
  mkdir -p -- "$1"
  job_dir=$(mktemp -d "$(CDPATH='' cd -- "$1" && pwd)/.jobs.XXXXXX")
  job_token=${PYAAI_JOB_TOKENS:-$job_dir}/$2.${job_dir##*.}
  touch "$job_token"
  # An earlier run's log must not be shown as the cause of a failure.
  for ((job = first_job; job <= last_job; job++)); do
    substitute_job_id "$log_pattern" "$job"
    [ ! -f "$substituted" ] || rm -- "$substituted"
  done
}

close_submission() { rm -rf -- "$job_dir" "$job_token" || true; }

# Print the directory of the first job's log.
get_log_directory() { substitute_job_id "$log_pattern" "$first_job" && dirname -- "$substituted"; }

# Print a name for the jobs that any scheduler accepts.
get_job_name() { printf %s "${log_pattern##*/}" | sed 's/\.log$//' | LC_ALL=C tr -c 'A-Za-z0-9._\n-' _; }

# Print commands that restore the exported variables, since Kaldi's runners pass on only PATH.
print_environment() {
  local name
  for name in $(compgen -e); do
    [[ ! $name =~ $HOST_VARIABLES && (! $name =~ $SECRET_VARIABLES || $name =~ $PATH_VARIABLES) ]] || continue
    printf 'export %s=%q\n' "$name" "${!name}"
  done
}

# print_job_script THREAD_COUNT: print a script that runs the job whose id is its argument.
# In $job_dir it appends to heartbeat.<id> while it runs, and then creates ok.<id>, failed.<id>
# or, if a signal ended it, terminated.<id>.
print_job_script() {
  echo '#!/usr/bin/env bash'
  print_environment
  printf 'job_dir=%q job_token=%q timeout=%d\n' "$job_dir" "$job_token" "$FILE_TIMEOUT_SECONDS"
  # Limits that were meant for the submitting machine do not apply on the node.
  echo "unset ${THREAD_LIMITS[*]}; export PYAAI_CORES=$1"
  printf 'run_job() { cd %q && exec %q --quiet true ' "$PWD" "$utils/run.sh"
  # shellcheck disable=SC2016
  [ -z "$placeholder" ] || printf '%s="$1" ' "$placeholder"
  printf '%q ' "$log_pattern" "${command_words[@]}"
  cat <<'SCRIPT'
; }
until [ -e "$job_token" ]; do
  [ -d "$job_dir" ] && [ $SECONDS -lt "$timeout" ] || exit 1
  sleep 1
done
# A job that the scheduler has requeued starts again.
rm -f "$job_dir/terminated.$1"
trap 'touch "$job_dir/terminated.$1" 2>/dev/null; exit 143' TERM
run_job "$1" &
job_pid=$!
(
  while [ -e "$job_token" ] && kill -0 $job_pid; do printf . >>"$job_dir/heartbeat.$1"; sleep 1; done
  kill $job_pid
) &>/dev/null 9>&- &
wait $job_pid
case $? in 0) status=ok ;; 143) status=terminated ;; *) status=failed ;; esac
kill $! 2>/dev/null
touch "$job_dir/$status.$1" 2>/dev/null
[ $status = ok ]
SCRIPT
}

# Print the id of a job that failed, or else of one that has not succeeded.
find_failed_job() {
  local job
  for ((job = first_job; job <= last_job; job++)); do
    if [ -e "$job_dir/failed.$job" ]; then echo "$job" && return; fi
  done
  for ((job = first_job; job <= last_job; job++)); do
    if [ ! -e "$job_dir/ok.$job" ]; then echo "$job" && return; fi
  done
  echo "$first_job"
}

# fail_submission JOB_ID FILE: like fail_job, adding the end of the scheduler's messages in FILE.
fail_submission() { fail_job "$1" "$(tail -n 3 "$2" 2>/dev/null)"; }
