# shellcheck shell=bash
# Source this after setting defaults: it moves the leading options of "$@" into those variables.
#
#   --num-states 64 or --num-states=64   sets num_states, which must already have a default
#   --realign                            means --realign true, if the default is true or false
#   --label a --label b                  appends, if the default is an array: label=()
#   --config FILE                        reads one option per line, which the command line overrides.
#                                        A script that declares `config` gets the file's name instead
#   --help                               prints the comment at the top of the script
#
# It also loads common.sh, and puts utils/ on PATH so that cmd=run.sh works from any directory.

utils=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=utils/common.sh
. "$utils/common.sh"
[[ :$PATH: == *":$utils:"* ]] || export PATH=$utils:$PATH

# The functions below prefix their variables, which would otherwise hide options of the same name.

_is_flag() {
  local _name=${1//-/_}
  [[ $_name =~ ^[a-z][a-z0-9_]*$ && ${!_name-} =~ ^(true|false)$ ]]
}

# _set_option NAME VALUE [LOCATION]
_set_option() {
  local _name=${1//-/_} _value=$2 _declared
  if ! [[ $_name =~ ^[a-z][a-z0-9_]*$ && $_name != utils ]] ||
    ! _declared=$(declare -p "$_name" 2>/dev/null); then
    die "${3-}unknown option --$1; see --help"
  fi
  if _is_flag "$1"; then
    _value=$(tr '[:upper:]' '[:lower:]' <<<"$2")
    [[ $_value =~ ^(true|false)$ ]] || die "${3-}--$1 takes true or false, not '$2'"
  fi
  [ "$_name" != nj ] || require_count "${3-}--nj" "$_value"
  if [[ $_declared == "declare -a"* ]]; then
    eval "$_name"'+=("$_value")' # only the checked name is evaluated
  else
    printf -v "$_name" %s "$_value"
  fi
}

# _read_config FILE: accept the same syntax as pyaai/cli/config.py.
_read_config() {
  local _text _line _line_number=0 _name _value
  local _setting_pattern='^(--)?([[:alnum:]_-]+)[[:space:]]*[=:]?(.*)$'
  local _quoted_pattern="^[[:space:]]*(\"([^\"]*)\"|'([^']*)')([[:space:]]+#.*)?\$"
  [[ -r $1 && ! -d $1 ]] || die "$1: the configuration file cannot be read"
  _text=$(<"$1")
  # Remove byte order marks, and normalize no-break spaces and line ends.
  _text=${_text//$'\xef\xbb\xbf'/} _text=${_text//$'\xc2\xa0'/ }
  _text=${_text//$'\r\n'/$'\n'} _text=${_text//$'\r'/$'\n'}
  while read -r _line; do
    _line_number=$((_line_number + 1))
    [[ -n $_line && $_line != \#* ]] || continue
    [[ $_line =~ $_setting_pattern ]] || die "$1:$_line_number: the line must be --name=value, not '$_line'"
    _name=$(tr '[:upper:]' '[:lower:]' <<<"${BASH_REMATCH[2]}")
    _value=${_line#*"${BASH_REMATCH[2]}"}
    if [[ ${BASH_REMATCH[3]} =~ $_quoted_pattern ]]; then
      _value=${BASH_REMATCH[2]}${BASH_REMATCH[3]}
    else
      _value=$(sed -E 's/[[:space:]]#.*//; s/^[[:space:]]*[=:]?[[:space:]]*//; s/[[:space:]]+$//' <<<"$_value")
    fi
    if [ -z "$_value" ] && _is_flag "$_name"; then _value=true; fi
    _set_option "$_name" "$_value" "$1:$_line_number: "
  done <<<"$_text"
}

_parsed_options=()
while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) print_help && exit 0 ;;
    --) shift && break ;;
    --*=*) _option=${1%%=*} _argument=${1#*=} ;;
    --*)
      _option=$1
      if _is_flag "${1#--}" && ! [[ ${2-} =~ ^([Tt]rue|TRUE|[Ff]alse|FALSE)$ ]]; then
        _argument=true
      else
        [ $# -ge 2 ] || die "$1 is unknown or needs a value; see --help"
        _argument=$2
        shift
      fi
      ;;
    *) break ;;
  esac
  shift
  # shellcheck disable=SC2154
  if [ "$_option" = --config ] && ! declare -p config &>/dev/null; then
    _read_config "$_argument"
  else
    _parsed_options+=("${_option#--}" "$_argument")
  fi
done
for ((_index = 0; _index < ${#_parsed_options[@]}; _index += 2)); do
  _set_option "${_parsed_options[_index]}" "${_parsed_options[_index + 1]}"
done
if [[ ${cmd-} == *.pl* ]]; then cmd=$(adapt_runner "$cmd"); fi
