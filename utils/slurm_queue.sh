# shellcheck shell=bash
# Find and cancel the Slurm jobs of a submission. Source this after common.sh.
#
# A submission's token file holds `CLUSTERS;JOB_ID`. The id is unknown until sbatch returns, so
# jobs are also recognized by their comment, which is derived from the token's name.

get_slurm_comment() { echo "pyaai-${1##*.}"; }

# call_slurm TOKEN PROGRAM ARGUMENT...: run squeue or scancel on the submission's clusters,
# without the user's default filters, such as SQUEUE_PARTITION.
call_slurm() (
  local clusters
  IFS=';' read -r clusters _ <"$1" || true
  unset "${!SQUEUE_@}" "${!SCANCEL_@}"
  "$2" ${clusters:+"--clusters=$clusters"} "${@:3}"
)

# list_slurm_jobs TOKEN: print the ids of the submission's unfinished jobs.
list_slurm_jobs() {
  local listing job_id
  IFS=';' read -r _ job_id <"$1" || true
  listing=$(call_slurm "$1" squeue --all --noheader --user "$(id -un)" --format '%F %k') || return
  awk -v id="$job_id" -v comment="$(get_slurm_comment "$1")" \
    'NF && ($1 == id || $2 == comment) && !seen[$1]++ { print $1 }' <<<"$listing"
}

# cancel_slurm_jobs TOKEN: cancel the submission's jobs, and wait until they have left the queue.
cancel_slurm_jobs() {
  local job_ids
  job_ids=$(list_slurm_jobs "$1") || return
  # shellcheck disable=SC2086
  [ -z "$job_ids" ] || call_slurm "$1" scancel --quiet $job_ids || return
  while [ -n "$job_ids" ]; do
    sleep 0.5
    job_ids=$(list_slurm_jobs "$1") || return
  done
}
