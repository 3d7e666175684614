#!/usr/bin/env bash
# Run a command on a Slurm cluster, once or as a job array, with its output in a log.
#
# Usage: slurm.sh [options] [JOB=1:N] LOG COMMAND...
#   --max-jobs-run N   parallel jobs (default: as many as Slurm starts)
#   --num-threads N    cores for each job (default: 1)
#   --mem SIZE         memory for each job, such as 4G (default: the cluster's)
#   --gpu N            GPUs for each job (default: 0)
#   --time LIMIT       time for each job, such as 2:00:00 (default: the cluster's)
#   --partition NAME   where to run (default: the cluster's)
#   --sbatch OPTION    any other option of sbatch, such as --account=lab; may be repeated
#
# LOG and COMMAND are as for run.sh. The first failure, or an interruption, cancels the jobs.
#
# Example: slurm.sh --mem 2G JOB=1:4 log/mfcc.JOB.log feat-mfcc scp:JOB/wav.scp ark:JOB/mfcc.ark
set -euo pipefail

max_jobs_run=
num_threads=1
mem=
gpu=0
time=
partition=
sbatch=()
. "$(dirname "$0")/../utils/parse_options.sh"
. "$utils/jobs.sh"
. "$utils/job_line.sh"
. "$utils/submission.sh"
. "$utils/slurm_queue.sh"
require_count --max-jobs-run "${max_jobs_run:-1}"
require_count --num-threads "$num_threads"
require_count --gpu "$gpu" 0
command -v sbatch >/dev/null || die "sbatch is not on PATH; without Slurm, use run.sh"

# squeue loads the controller, so it is used only to detect jobs that ended without a status file.
QUERY_INTERVAL_SECONDS=5

clean_up() {
  trap '' HUP INT TERM
  $has_succeeded || cancel_slurm_jobs "$job_token" ||
    log_info "warning: the Slurm jobs could not be cancelled; see squeue"
  close_submission
}

# Print the clusters that the --sbatch options or the environment name, if any.
get_requested_clusters() {
  local pattern='.* (--clusters?[ =]|-M ?)([^ ]+)'
  if [[ " ${sbatch[*]-}" =~ $pattern ]]; then
    echo "${BASH_REMATCH[2]}"
  else
    echo "${SBATCH_CLUSTERS:-${SLURM_CLUSTERS-}}"
  fi
}

is_queued() {
  local job_ids
  # A controller that does not answer may only be restarting.
  job_ids=$(list_slurm_jobs "$job_token") || return 0
  [ -n "$job_ids" ]
}

# has_status_file STATUS: it needs the shell option nullglob.
has_status_file() {
  local files=("$job_dir/$1".*)
  [ ${#files[@]} -gt 0 ]
}

# Succeed when all jobs have. `sbatch --wait` would do, but it polls only every 32 seconds.
# Jobs count as lost only after FILE_TIMEOUT_SECONDS in which squeue does not list them and their
# files do not change, since squeue can miss running jobs and a network file system can lag.
wait_for_jobs() {
  local job_count=$((last_job - first_job + 1)) ok_files interval=0.1
  local query_time=$SECONDS activity_time=$SECONDS activity last_activity=
  shopt -s nullglob
  while true; do
    ok_files=("$job_dir"/ok.*)
    [ ${#ok_files[@]} -lt "$job_count" ] || return 0
    if [ -t 2 ] && [ $SECONDS -ge 3 ]; then
      printf '\r\033[K  %s %s: %d of %d jobs done\r' \
        "$(format_duration $SECONDS)" "$job_name" ${#ok_files[@]} "$job_count" >&2
    fi
    if has_status_file failed; then return 1; fi
    if [ $((SECONDS - query_time)) -ge $QUERY_INTERVAL_SECONDS ]; then
      query_time=$SECONDS interval=0.5
      if is_queued; then
        activity_time=$SECONDS
      else
        if has_status_file terminated; then return 1; fi
        # Modifying the directory makes an NFS client read it again.
        rm -f "$job_dir/refresh" && touch "$job_dir/refresh"
        activity="${#ok_files[@]} $(cat /dev/null "$job_dir"/heartbeat.* | wc -c)"
        [ "$activity" = "$last_activity" ] || activity_time=$SECONDS last_activity=$activity
        [ $((SECONDS - activity_time)) -lt "$FILE_TIMEOUT_SECONDS" ] || return 1
      fi
    fi
    sleep "$interval"
  done
}

open_submission "$(get_log_directory)" slurm
job_name=$(get_job_name) clusters=$(get_requested_clusters) has_succeeded=false
echo "$clusters;" >"$job_token"
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

request=(--nodes=1 --ntasks=1 "--cpus-per-task=$num_threads" ${mem:+"--mem=$mem"})
request+=(${time:+"--time=$time"} ${partition:+"--partition=$partition"})
[ "$gpu" -eq 0 ] || request+=("--gres=gpu:$gpu")
{
  # shellcheck disable=SC2016
  printf '#!/usr/bin/env bash\nset -- "$SLURM_ARRAY_TASK_ID"\n'
  print_job_script "$num_threads"
} >"$job_dir/job.sh"
reply=$(sbatch --parsable "${request[@]}" ${sbatch[@]+"${sbatch[@]}"} --job-name="$job_name" \
  --comment="$(get_slurm_comment "$job_token")" --output="${job_dir//%/%%}/slurm.%a" \
  --array="$first_job-$last_job${max_jobs_run:+%$max_jobs_run}" "$job_dir/job.sh" 2>"$job_dir/sbatch.err") ||
  die "Slurm refused the jobs: $(paste -sd ';' "$job_dir/sbatch.err")"
# The last line of the reply is JOB_ID or JOB_ID;CLUSTER.
IFS=';' read -r job_id cluster <<<"${reply##*$'\n'}"
echo "${cluster:-$clusters};$job_id" >"$job_token"

if wait_for_jobs; then has_succeeded=true; fi
if [ -t 2 ]; then printf '\033[K' >&2; fi
if ! $has_succeeded; then
  job=$(find_failed_job)
  fail_submission "$job" "$job_dir/slurm.$job"
fi
