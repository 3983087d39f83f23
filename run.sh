#!/usr/bin/env bash
# Runs a recipe of egs/, by default desed_fuss. All options but --recipe are the recipe's own.
set -euo pipefail

egs=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)/egs
recipe=desed_fuss
options=()
recipes=()
for script in "$egs"/*/run.sh; do
  name=$(basename -- "${script%/run.sh}")
  [[ $name == TEMPLATE ]] || recipes+=("$name")
done
while [[ $# -gt 0 ]]; do
  case $1 in
    --recipe)
      recipe=${2:-}
      shift $(($# > 1 ? 2 : 1))
      continue
      ;;
    --help | -h) echo "./run.sh [--recipe NAME] runs the script of one of these: ${recipes[*]}" ;;
  esac
  options+=("$1")
  shift
done
if [[ -z $recipe || $recipe == TEMPLATE || ! -x $egs/$recipe/run.sh ]]; then
  echo "$0: there is no recipe '$recipe' in egs/. Choose one of these: ${recipes[*]}" >&2
  exit 2
fi
exec "$egs/$recipe/run.sh" ${options[@]+"${options[@]}"}
