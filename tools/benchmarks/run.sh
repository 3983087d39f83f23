#!/usr/bin/env bash
# Times sedsep beside its peers. Usage: tools/benchmarks/run.sh [--json] [NAME...]
# Scaper, one of them, needs SoX's headers: apt-get install libsox-dev
set -euo pipefail
tools=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)

"$tools/install.sh" test onnx scaper benchmark
PATH=$tools/venv/bin:$PATH
# Only Asteroid's networks are needed, and its other requirements would downgrade ours.
python -m pip install --quiet --no-deps asteroid==0.7.0 >&2
exec python "$tools/benchmarks/main.py" "$@"
