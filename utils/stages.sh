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

# stage N COMMAND: runs `sedsep COMMAND` if N is within the bounds.
stage() {
  local status=0
  ((stage <= $1 && $1 <= stop_stage)) || return 0
  sedsep "$2" --called-from="$called_from" --train-cmd="$train_cmd" --cuda-cmd="$cuda_cmd" \
    --decode-cmd="$decode_cmd" ${other_options[@]+"${other_options[@]}"} || status=$?
  # 3 ends a dry run.
  ((status == 0)) || exit $((status == 3 ? 0 : status))
}
