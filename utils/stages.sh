# shellcheck shell=bash disable=SC2154  # run.sh sets recipe_dir, and cmd.sh the launchers
# Sourced by run.sh: reads its options, enters the recipe's folder and environment, and defines
# `stage`. A variable that run.sh sets beforehand is an option of its own; other options are
# sedsep's, and are declared in sedsep/recipe/options.py.

refuse() {
  echo "$0: $1" >&2
  exit 2
}

# In a checkout, this needs nothing to be installed.
print_help() {
  local checkout
  checkout=$(cd "$recipe_dir/utils" && pwd -P)/..
  if [[ -d $checkout/sedsep ]] && ! command -v sedsep >/dev/null; then
    PYTHONPATH=$checkout "${PYTHON:-python3}" -m sedsep run --help
  else
    # shellcheck source=/dev/null
    cd "$recipe_dir" && . ./path.sh && sedsep run --help
  fi
}

stage=0 stop_stage=10 other_options=()
# shellcheck source=utils/parse_options.sh
. "$recipe_dir/utils/parse_options.sh"

[[ $# -eq 0 ]] || refuse "unexpected argument '$1'. See --help."
for bound in "$stage" "$stop_stage"; do
  [[ $bound =~ ^(0|[1-9][0-9]{0,5})$ ]] || refuse "a stage is a number from 0 to 10, not '$bound'."
done
((stage <= 10)) || refuse "there is no stage $stage; the last is 10."
((stage <= stop_stage)) || refuse "--stage $stage comes after --stop-stage $stop_stage."

called_from=$PWD
cd "$recipe_dir" || exit
for file in path.sh cmd.sh db.sh; do
  # shellcheck source=/dev/null
  . "./$file"
done

# stages_from SCRIPT LINE: the commands of the `stage` lines that stand together from that line on,
# and are within the bounds. A line that holds anything else but a comment ends them.
stages_from() {
  local line plain='^stage +([0-9]+) +([a-z-]+)( +#.*| *)$' remark='^ *(#.*)?$'
  (cd "$called_from" && tail -n "+$2" -- "$1") | while IFS= read -r line; do
    if [[ $line =~ $plain ]] && ((stage <= BASH_REMATCH[1] && BASH_REMATCH[1] <= stop_stage)); then
      printf '%s ' "${BASH_REMATCH[2]}"
    elif [[ ! $line =~ $remark ]]; then
      break
    fi
  done
}

# stage N COMMAND: runs `sedsep COMMAND` if N is within the bounds. Stages that stand together run
# in one process, since each would take seconds to start; their later lines then have nothing to do.
stages_done_ahead=0
stage() {
  local status=0 together
  ((stage <= $1 && $1 <= stop_stage)) || return 0
  if ((stages_done_ahead > 0)); then
    stages_done_ahead=$((stages_done_ahead - 1))
    return 0
  fi
  read -ra together <<<"$(stages_from "${BASH_SOURCE[1]}" "${BASH_LINENO[0]}" 2>/dev/null)"
  [[ ${together[0]:-} == "$2" ]] || together=("$2")
  stages_done_ahead=$((${#together[@]} - 1))
  sedsep "$2" --called-from="$called_from" --train-cmd="$train_cmd" --cuda-cmd="$cuda_cmd" \
    --decode-cmd="$decode_cmd" ${other_options[@]+"${other_options[@]}"} \
    --then "${together[@]:1}" || status=$?
  # 3 ends a dry run.
  ((status == 0)) || exit $((status == 3 ? 0 : status))
}
