#!/usr/bin/env bash
# Builds tools/venv, and does nothing when that is current.
# Usage: tools/install.sh [EXTRA...]   Extras of setup.py besides `reference`: onnx, pretrained, scaper, test.
# PYTHON names the interpreter to build it with.
set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd -P)
venv=$root/tools/venv
# A virtual environment does not survive a move, so where it lies is part of being current.
version=$({ echo "$root"; cat "$root/setup.py"; } | cksum)

is_current() {
  local extra
  [[ -x $venv/bin/python ]] || return 1
  for extra in reference "$@"; do
    [[ -f $venv/installed/$extra && $(<"$venv/installed/$extra") == "$version" ]] || return 1
  done
}

is_current "$@" && exit
if command -v flock >/dev/null; then
  exec 9>"$venv.lock"
  flock 9
  is_current "$@" && exit
fi

if [[ ! -x $venv/bin/python || $(cat "$venv/installed/root" 2>/dev/null) != "$root" ]]; then
  python=${PYTHON:-python3}
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "$0: sedsep needs Python 3.11 or newer. Name one: PYTHON=python3.12 $0" >&2
    exit 1
  fi
  "$python" -m venv --clear "$venv"
  mkdir "$venv/installed"
  echo "$root" >"$venv/installed/root"
fi

extras=$(IFS=, && echo "reference${*:+,$*}")
echo "Installing sedsep[$extras] into $venv. With PyTorch, that is about 6 GB." >&2
(cd "$root" && "$venv/bin/python" -m pip install --quiet --editable ".[$extras]") >&2
for extra in reference "$@"; do
  echo "$version" >"$venv/installed/$extra"
done
