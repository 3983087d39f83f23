# shellcheck shell=bash disable=SC2034,SC2154  # the options are run.sh's, and are read by name
# Sourced by run.sh once it has its options: checks them, enters the recipe's folder and
# environment, and defines `stage`.

refuse() {
  echo "$0: $1" >&2
  exit 2
}

[[ $# -eq 0 ]] || refuse "unexpected argument '$1'. See --help."
for bound in "$stage" "$stop_stage"; do
  [[ $bound =~ ^(0|[1-9][0-9]{0,5})$ ]] || refuse "a stage is a number from 0 to 10, not '$bound'."
done
((stage <= 10)) || refuse "there is no stage $stage; the last is 10."
((stage <= stop_stage)) || refuse "--stage $stage comes after --stop-stage $stop_stage."

# Paths are the caller's, and have to survive the move to the recipe's folder.
for name in workdir soundbank start_from; do
  [[ -z ${!name} || ${!name} == /* ]] || printf -v "$name" '%s' "$PWD/${!name}"
done
for name in detector_config separator_config table; do
  [[ ! -f ${!name} || ${!name} == /* ]] || printf -v "$name" '%s' "$PWD/${!name}"
done

cd "$recipe_dir" || exit
for file in path.sh cmd.sh db.sh; do
  # shellcheck source=/dev/null
  . "./$file"
done
[[ -z $cmd ]] || train_cmd=$cmd cuda_cmd=$cmd decode_cmd=$cmd

options=()
for name in corpus soundbank preset {detector,separator}_{config,args} integrations start_from \
  table repeats seed workdir tag nj ngpu num_nodes nproc {train,cuda,decode}_cmd; do
  [[ -z ${!name} ]] || options+=("--${name//_/-}=${!name}")
done

# stage N COMMAND: runs `sedsep COMMAND` if N is within the bounds.
stage() {
  local status=0
  ((stage <= $1 && $1 <= stop_stage)) || return 0
  sedsep "$2" ${options[@]+"${options[@]}"} || status=$?
  # 3 ends a dry run.
  ((status == 0)) || exit $((status == 3 ? 0 : status))
}
