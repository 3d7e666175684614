#!/usr/bin/env bash
# Run jobs through one of Kaldi's runners, with arguments, pipes and logs as in run.sh.
# Steps and recipes do this by themselves for a --cmd whose name ends in .pl.
#
# Usage: via_kaldi.sh RUNNER [ITS OPTION...] -- [options] [JOB=1:N] LOG COMMAND...
#   --max-jobs-run N, --num-threads N, --mem SIZE, --gpu N   are passed on
#
# Those runners evaluate their arguments, miss a failure early in a pipe, and pass on only PATH.
# They are therefore given only the name of a script, which restores the environment.
#
# Example: via_kaldi.sh queue.pl -q all.q -- JOB=1:4 log/JOB.log feat-info scp:JOB/feats.scp
set -euo pipefail

runner=()
while [ $# -gt 0 ] && [ "$1" != -- ] && [ "$1" != --help ]; do runner+=("$1") && shift; done
[ "${1-}" != -- ] || shift
max_jobs_run='' num_threads='' mem='' gpu=''
. "$(dirname "$0")/../utils/parse_options.sh"
[ ${#runner[@]} -gt 0 ] || usage
. "$utils/jobs.sh"
. "$utils/job_line.sh"
. "$utils/submission.sh"

runner+=(${max_jobs_run:+--max-jobs-run "$max_jobs_run"} ${num_threads:+--num-threads "$num_threads"})
runner+=(${mem:+--mem "$mem"} ${gpu:+--gpu "$gpu"})
thread_count=$(get_count_option --num-threads "${runner[*]}")

parent_dir=$(get_log_directory)
mkdir -p -- "$parent_dir"
parent_dir=$(CDPATH='' cd -- "$parent_dir" && pwd)
if [[ $parent_dir == *JOB* || -n $(LC_ALL=C tr -d 'A-Za-z0-9/._+-' <<<"$parent_dir") ]]; then
  # The runner does not quote this path. A cluster's nodes also share the home directory.
  parent_dir=${XDG_CACHE_HOME:-$HOME/.cache}/pyaai
fi
open_submission "$parent_dir" kaldi
trap close_submission EXIT
stop_jobs_on_signals
print_job_script "${thread_count:-1}" >"$job_dir/job.sh"
mkdir "$job_dir/q" # or the runner would wait five seconds after making it

name=$(get_job_name)
name=${name//${placeholder:-JOB}/}
# From the caller's directory, as in Kaldi, so that the runner finds its conf/ and path.sh.
(cd "${PYAAI_CALLER:-.}" && exec "${runner[@]}" "JOB=$first_job:$last_job" "$job_dir/${name%.}.JOB.log" \
  bash "$job_dir/job.sh" JOB) 2>"$job_dir/runner" &
wait $! || fail_submission "$(find_failed_job)" "$job_dir/runner"
