#!/usr/bin/env bash
# Installs what the tests need, then runs them. Arguments go to pytest.
set -euo pipefail
cd -- "$(dirname -- "$0")/.."

tools/install.sh test onnx pretrained
PATH=$PWD/tools/venv/bin:$PATH
# Tests start many processes, each of which would otherwise compile sedsep again.
unset PYTHONDONTWRITEBYTECODE
exec python -m pytest --numprocesses logical --maxprocesses 4 --dist loadgroup \
  --no-loadscope-reorder "$@"
