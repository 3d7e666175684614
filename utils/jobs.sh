# shellcheck shell=bash
# Run commands in parallel on this machine, and stop them. Source this after common.sh.

THREAD_LIMITS=(OMP_NUM_THREADS {OPENBLAS,MKL,NUMBA}_NUM_THREADS VECLIB_MAXIMUM_THREADS)

# Print the number of cores that this process may use: all, or PYAAI_CORES if that is set.
count_cores() {
  if [ -n "${PYAAI_CORES-}" ]; then
    require_count PYAAI_CORES "$PYAAI_CORES"
    echo "$PYAAI_CORES"
  else
    # nproc respects CPU affinity, but macOS lacks it.
    OMP_NUM_THREADS='' nproc 2>/dev/null || getconf _NPROCESSORS_ONLN
  fi
}

# limit_cores N: limit later child processes to N cores. Lower thread limits are kept.
limit_cores() {
  local name
  export PYAAI_CORES=$1
  for name in "${THREAD_LIMITS[@]}"; do
    if ! [[ ${!name-} =~ ^[1-9][0-9]*$ && ${!name} -le $1 ]]; then
      export "$name=$1"
    fi
    [ "$name" != OMP_NUM_THREADS ] || set -- "$OMP_NUM_THREADS"
  done
}

# get_count_option OPTION CMD: print the last value of a numeric OPTION in a job runner's CMD.
get_count_option() {
  local pattern=".* $1[ =]([1-9][0-9]{0,8})( |\$)"
  if [[ $2 =~ $pattern ]]; then echo "${BASH_REMATCH[1]}"; fi
}

# Terminate all descendants of a process. Jobs stay in the caller's process group, so that
# Ctrl-Z and a kill of the whole group reach them too.
stop_descendants() {
  local child
  # Small Linux containers have no pgrep, and macOS has no /proc.
  for child in $(pgrep -P "$1" 2>/dev/null || cat /proc/"$1"/task/*/children 2>/dev/null); do
    kill -STOP "$child" 2>/dev/null || continue # so that it starts nothing meanwhile
    stop_descendants "$child"
    kill -TERM "$child" 2>/dev/null || true
    kill -CONT "$child" 2>/dev/null || true
  done
}

stop_jobs_on_signals() {
  trap 'stop_descendants $$; wait; exit 129' HUP
  trap 'stop_descendants $$; wait; exit 130' INT
  trap 'stop_descendants $$; wait; exit 143' TERM
}

# run_parallel MAX_COUNT FUNCTION ITEM...: call FUNCTION on each item, at most MAX_COUNT at a time.
# After a failure nothing more is started, and the script exits when the running calls have ended.
run_parallel() {
  local _free_count=$1 _function=$2 _item _pid _running='' _polled _failed=false
  local _max_count=$1 _poll_count
  shift 2
  for _item in "$@"; do
    # Polling, because bash 3.2 has no `wait -n`. Each sleep costs a process, so the interval grows.
    _poll_count=0
    while [ "$_free_count" -eq 0 ]; do
      _polled=$_running _running=''
      for _pid in $_polled; do
        if [ "$_max_count" -gt 1 ] && kill -0 "$_pid" 2>/dev/null; then
          _running+=" $_pid"
        else
          wait "$_pid" || _failed=true
          _free_count=$((_free_count + 1))
        fi
      done
      _poll_count=$((_poll_count + 1))
      [ "$_free_count" -gt 0 ] || sleep "0.$((_poll_count < 20 ? 1 : 4))"
    done
    if $_failed; then break; fi
    "$_function" "$_item" &
    _running+=" $!" _free_count=$((_free_count - 1))
  done
  for _pid in $_running; do wait "$_pid" || _failed=true; done
  if $_failed; then exit 1; fi
}
