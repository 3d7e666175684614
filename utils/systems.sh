# shellcheck shell=bash disable=SC2154
# Declare a recipe's systems, and choose those to build. Sourced by recipe.sh.
# The declarations are collected as options of pyaai.workflow, which resolves the dependencies.

known_systems=()
chosen=()
_declarations=()

# system NAME [DEPENDENCY...]: declare a system. The results table follows this order.
system() {
  known_systems+=("$1")
  _declarations+=("--system=$*")
}

# declare_config NAME [PATTERN...]: NAME.conf is read by the matching systems, or else by all stages.
declare_config() { _declarations+=("--config=$*") _has_declared_configs=true; }

# declare_option VARIABLE PATTERN...: this option of the recipe affects only the matching systems.
declare_option() { _declarations+=("--system-option=$*"); }

# require_extra EXTRA PATTERN...: the matching systems need this optional dependency group.
require_extra() { _declarations+=("--extra=$*"); }

# choose_systems [DEFAULT...]: set `chosen` to the systems of --systems, or else the defaults, or
# else all, with their dependencies. Add what they require to $extras.
choose_systems() {
  local names output python
  read -ra names <<<"${systems//[,$'\n']/ }"
  if [ ${#names[@]} -eq 0 ]; then names=("$@"); fi
  # The environment depends on the choice, so it may not exist yet.
  if [ -f "$utils/installed_path" ]; then
    python=$("$utils/make_env.sh")/python3
  else
    python=$(PATH=$PWD/.venv/bin:$PATH && command -v "$(find_python)")
  fi
  output=$(call_workflow "$python" choose-systems ${_declarations[@]+"${_declarations[@]}"} \
    ${names[@]+"${names[@]/#/--name=}"})
  read -ra chosen <<<"$output"
  if [[ $output == *$'\n'* ]]; then extras+=" ${output#*$'\n'}"; fi
}

# matches_any NAME PATTERN...: succeed if NAME matches a pattern, such as 'gvp-*'.
matches_any() {
  local pattern
  for pattern in "${@:2}"; do
    # shellcheck disable=SC2053
    if [[ $1 == $pattern ]]; then return 0; fi
  done
  return 1
}

# chosen_among PATTERN...: print the chosen systems that match.
chosen_among() {
  local name
  for name in ${chosen[@]+"${chosen[@]}"}; do
    if matches_any "$name" "$@"; then echo "$name"; fi
  done
}

# wanted PATTERN...: succeed if a chosen system matches.
wanted() { [ -n "$(chosen_among "$@")" ]; }
