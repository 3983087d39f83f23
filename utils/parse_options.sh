# shellcheck shell=bash
# Source this after giving each option its default, to read `--name value` into $name:
#
#   help_message="Usage: $0 [--stop-stage N]"
#   stop_stage=10
#   . utils/parse_options.sh
#
# A function print_help takes the place of help_message.
# Hyphens equal underscores. An option whose default is true or false takes only those.
# If the script has declared the array other_options, options that it does not know go there.
# What follows the options stays in "$@". A mistake ends the script with status 2.

_refuse_option() {
  printf '%s: %s\n' "$0" "$1" >&2
  exit 2
}

# Options are the script's lower-case variables. An exported one may have come from the
# environment, so it counts only if the script assigns it too.
_is_option() {
  local _name=${1#--}
  _name=${_name//-/_}
  [[ $1 == --* && $_name =~ ^[[:lower:]][[:lower:][:digit:]_]*$ ]] || return 1
  [[ $_name != help_message && -n ${!_name+defined} ]] || return 1
  ! printenv "$_name" >/dev/null || grep -Eqs "^([^#]*[ ;])?$_name=" "${BASH_SOURCE[@]:2}" /dev/null
}

while [[ $# -gt 0 ]]; do
  case $1 in
    --help | -h)
      ! declare -F print_help >/dev/null || { print_help; exit; }
      printf '%s\n' "${help_message:-Usage: $0 [--name value]...}"
      exit 0
      ;;
    --)
      shift
      break
      ;;
    --*=*) _refuse_option "write '${1%%=*} ${1#*=}', with a space, in place of '$1'." ;;
    -?*)
      _is_option "$1" || declare -p other_options &>/dev/null ||
        _refuse_option "unknown option $1. See --help."
      if [[ $# -lt 2 ]] || _is_option "$2"; then
        _refuse_option "$1 needs a value."
      fi
      if ! _is_option "$1"; then
        other_options+=("$1=$2")
        shift 2
        continue
      fi
      _option=${1#--}
      _option=${_option//-/_}
      if [[ ${!_option} =~ ^(true|false)$ && ! $2 =~ ^(true|false)$ ]]; then
        _refuse_option "$1 takes true or false, not '$2'."
      fi
      printf -v "$_option" '%s' "$2"
      shift 2
      ;;
    *) break ;;
  esac
done
unset -v _option
unset -f _refuse_option _is_option
