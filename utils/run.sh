#!/usr/bin/env bash
# Run a command on this machine, once or as numbered jobs, with its output in a log.
#
# Usage: run.sh [options] [JOB=1:N] LOG COMMAND...
#   --max-jobs-run N   parallel jobs (default, and at most: one for each core)
#   --num-threads N    threads for each job (default: the cores divided by the parallel jobs)
#   --quiet BOOL       do not print the end of a failed job's log (default: false)
#   --mem SIZE         ignored here; for cluster runners with the same interface
#   --gpu N            also ignored
#
# JOB in LOG and COMMAND becomes the job's number, except in the name of an existing file or
# directory. Arguments are not evaluated, except these as whole words: | || && ; < > >> 2> 2>&1
#
# Example: run.sh JOB=1:4 log/mfcc.JOB.log feat-mfcc scp:split4/JOB/wav.scp ark:mfcc.JOB.ark
set -euo pipefail

max_jobs_run=
num_threads=
quiet=false
# shellcheck disable=SC2034
mem='' gpu=''
. "$(dirname "$0")/../utils/parse_options.sh"
. "$utils/jobs.sh"
. "$utils/job_line.sh"

# Set `command_line` to a job's command as shell source.
format_command() {
  local word
  command_line=
  for word in "${command_words[@]}"; do
    case $word in
      '|' | '||' | '&&' | ';' | '<' | '>' | '>>' | '2>' | '2>&1') ;;
      *) substitute_job_id "$word" "$1" && printf -v word %q "$substituted" ;;
    esac
    command_line+=${command_line:+ }$word
  done
}

# show_progress PID LOG: show the last line of LOG on the terminal while the process runs.
show_progress() {
  local pid=$1 log=$2 poll_count=0 last_line
  while kill -0 "$pid" 2>/dev/null; do
    sleep 0.1
    poll_count=$((poll_count + 1))
    if [ "$poll_count" -ge 30 ] && [ $((poll_count % 10)) -eq 0 ]; then
      last_line=$(tail -n 1 "$log" | tr '\r' '\n' | sed '/^# /d' | tail -n 1)
      # Line wrapping is off while it prints, so that a long line is overwritten whole.
      printf '\r\033[K\033[?7l  %s %s %s\033[?7h\r' \
        "$(format_duration $SECONDS)" "${log##*/}" "$last_line" >&2
    fi
  done
  [ "$poll_count" -lt 30 ] || printf '\033[K' >&2
}

run_job() {
  local log status=0 start_time=$SECONDS
  substitute_job_id "$log_pattern" "$1"
  log=$substituted
  format_command "$1"
  mkdir -p -- "$(dirname -- "$log")"
  printf '# %s\n# Started %s\n' "$command_line" "$(date)" >"$log"
  "$BASH" -o pipefail -c "$command_line" </dev/null >>"$log" 2>&1 &
  if [ -t 2 ]; then show_progress $! "$log"; fi
  wait $! || status=$?
  echo "# Ended with status $status after $((SECONDS - start_time)) s" >>"$log" || status=1
  [ "$status" -ne 0 ] || return 0
  if $quiet; then exit 1; fi
  fail_job "$1"
}

require_count --num-threads "${num_threads:-1}"
require_count --max-jobs-run "${max_jobs_run:=$last_job}"
core_count=$(count_cores)
parallel_count=$(min $((last_job - first_job + 1)) "$max_jobs_run")
parallel_count=$(min "$parallel_count" "$(divide_count "$core_count" "${num_threads:-1}")")
limit_cores "$(min "${num_threads:-$core_count}" "$(divide_count "$core_count" "$parallel_count")")"

stop_jobs_on_signals
# shellcheck disable=SC2046
run_parallel "$parallel_count" run_job $(seq "$first_job" "$last_job")
