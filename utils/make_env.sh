#!/usr/bin/env bash
# Find or create a Python environment that can run the tools, and print its bin/ directory.
# That is the environment of the tools on PATH if it has every dependency, and otherwise .venv.
# In a directory from recipe-copy, it is the installation that made the copy, which is only checked.
#
# Usage: utils/make_env.sh [--extras "train encoder quality test"]
#   --extras NAMES   optional groups of dependencies, from setup.cfg
set -euo pipefail

extras=
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -eq 0 ] || usage
root=$(dirname "$utils")
venv=$root/.venv
extra_options=() extra_list=
for name in ${extras//,/ }; do
  [[ ,$extra_list, == *,$name,* ]] || extra_options+=("--extra=$name") extra_list+=${extra_list:+,}$name
done

# list_missing_packages PYTHON [SETUP_FILE]
list_missing_packages() {
  (cd "$root" && call_workflow "$1" list-missing-packages "${@:2}" ${extra_options[@]+"${extra_options[@]}"})
}

has_requirements() {
  local missing
  missing=$(list_missing_packages "$1" "$root/setup.cfg" 2>/dev/null) && [ -z "$missing" ]
}

# Print the Python of the tools on PATH; fail if there are none that work.
find_tools_python() {
  local tool
  tool=$(command -v ema-score) && "$tool" --help &>/dev/null || return
  PATH=$(dirname "$tool"):$PATH command -v python3
}

# print_bin_dir_and_exit BIN_DIR: print the result and exit.
print_bin_dir_and_exit() {
  # With PYTHONDONTWRITEBYTECODE set, every start of a tool would compile its modules again.
  "$1/python3" -m compileall -q "$root/pyaai" &>/dev/null || true
  echo "$1"
  exit
}

if [ -f "$utils/installed_path" ]; then
  . "$utils/path.sh"
  python=$(find_tools_python) ||
    die "pyaai is no longer in $(cat "$utils/installed_path"); install it, and put its tools on PATH"
  missing=$(list_missing_packages "$python")
  [ -z "$missing" ] || die "the chosen systems need pyaai[$extra_list], and $missing cannot be found;" \
    "choose other --systems, or run: $python -m pip install $missing"
  dirname "$python"
  exit
fi

if python=$(PYTHONPATH=$root find_tools_python) && has_requirements "$python"; then
  print_bin_dir_and_exit "$(dirname "$python")"
fi

if [ -e "$venv/unfinished" ] || ! has_requirements "$venv/bin/python3"; then
  python=$(find_python)
  cd "$root"
  mkdir -p "$venv"
  acquire_lock "$python" "$venv/lock" "another run is installing into $venv; try again when it has finished"
  trap 'release_lock "$venv/lock"' EXIT
  log_info "setting up the Python environment in $venv${extra_list:+ with $extra_list}; this takes minutes"
  # An interrupted pip can leave an incomplete package that looks installed.
  repair_option=
  [ ! -e "$venv/unfinished" ] || repair_option=--force-reinstall
  touch "$venv/unfinished"
  if ! "$venv/bin/python3" -m pip --version &>/dev/null; then
    "$python" -m venv "$venv" >&2 || die "cannot create $venv; on Debian, install python3-venv"
  fi
  "$venv/bin/python3" -m pip install --disable-pip-version-check $repair_option \
    --constraint constraints.txt --editable ".${extra_list:+[$extra_list]}" >"$venv/pip.log" 2>&1 ||
    die "pip failed; $venv/pip.log ends:"$'\n'"$(tail -n 12 "$venv/pip.log")"
  rm "$venv/unfinished"
  log_info "the environment is ready after $(format_duration $SECONDS)"
fi
print_bin_dir_and_exit "$venv/bin"
