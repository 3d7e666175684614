# shellcheck shell=bash
# Messages and small helpers for every script. Source this file.

log_info() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  log_info "error: $*"
  exit 1
}

# Print the comment at the top of the running script.
print_help() {
  sed -n -e '1d' -e '/^#/!q' -e 's/^# \{0,1\}//p' "$0"
  printf %s "${HELP_FOOTER-}"
}

# Print the help and fail, as in: [ $# -eq 3 ] || usage
usage() {
  print_help >&2
  die "the number of arguments is wrong; options must come before the arguments"
}

# require_count NAME VALUE [MINIMUM]: call this before any arithmetic, which evaluates text as code.
require_count() {
  [[ $2 =~ ^(0|[1-9][0-9]{0,8})$ ]] && [ "$2" -ge "${3:-1}" ] && return
  die "$1 must be a whole number from ${3:-1} up, not '$2'"
}

min() { echo $(($1 < $2 ? $1 : $2)); }

# divide_count TOTAL PART_COUNT: print the quotient, rounded down but at least 1.
divide_count() { echo $(($1 > $2 ? $1 / $2 : 1)); }

# format_duration SECONDS: print m:ss.
format_duration() { printf '%d:%02d' $(($1 / 60)) $(($1 % 60)); }

# adapt_runner CMD: print the job runner CMD, wrapped in via_kaldi.sh if it is one of Kaldi's.
adapt_runner() {
  if [[ ${1%% *} == *.pl ]]; then echo "via_kaldi.sh $1 --"; else echo "$1"; fi
}

# back_up DIR NAME...: move each DIR/NAME that exists to a new directory under DIR/.backup.
back_up() {
  local name backup_dir
  backup_dir=$1/.backup/$(date +%Y%m%d-%H%M%S)-$$
  for name in "${@:2}"; do
    if [ -e "$1/$name" ]; then mkdir -p "$backup_dir" && mv "$1/$name" "$backup_dir/"; fi
  done
}

# Print the name of a Python that is new enough for pyaai.
find_python() {
  local name
  # 3.11 comes first because constraints.txt was tested with it.
  for name in python3.11 python3 python3.12 python3.13 python3.14; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  die "there is no Python 3.11 or newer on PATH; install one"
}

# call_workflow PYTHON COMMAND [ARGUMENT...]: run a command of pyaai/workflow/__main__.py.
# In a checkout, the current directory must be its root.
call_workflow() { "$1" -m pyaai.workflow "${0##*/}" "${@:2}"; }

# acquire_lock PYTHON FILE MESSAGE: lock FILE, or exit with MESSAGE. It uses descriptor 9.
acquire_lock() {
  exec 9>>"$2"
  call_workflow "$1" lock "$2" "--owner=$$@$HOSTNAME" "--message=$3" || exit
}

# release_lock FILE: needed only on a file system without flock.
release_lock() { rm -f "$1.d/$$@$HOSTNAME"; }
