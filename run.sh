#!/usr/bin/env bash
# Runs a recipe of egs/, by default desed_fuss. All options but --recipe are the recipe's own.
set -euo pipefail

egs=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)/egs
recipe=desed_fuss
options=()
while [[ $# -gt 0 ]]; do
  case $1 in
    --recipe)
      recipe=${2:-}
      shift $(($# > 1 ? 2 : 1))
      continue
      ;;
    --help | -h) echo "./run.sh [--recipe desed_fuss|desed|fuss] runs that recipe's own script:" ;;
  esac
  options+=("$1")
  shift
done
if [[ -z $recipe || $recipe == TEMPLATE || ! -x $egs/$recipe/run.sh ]]; then
  echo "$0: there is no recipe '$recipe' in egs/. Choose desed_fuss, desed or fuss." >&2
  exit 2
fi
exec "$egs/$recipe/run.sh" ${options[@]+"${options[@]}"}
