#!/usr/bin/env bash
# Stage 1: writes the sets of one official fold into the data directory, $1.
set -euo pipefail

python3 local/prepare.py "${MAESTRO_REAL:?is set in db.sh}" "${MAESTRO_FOLD:-1}" "$1"
