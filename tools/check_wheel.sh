#!/usr/bin/env bash
# Installs sedsep outside the checkout, with no extras and the newest of what it requires, then
# makes a recipe, trains for a few steps and detects. The active environment lends its torch.
#
#   tools/check_wheel.sh                    # a wheel built from this checkout
#   tools/check_wheel.sh "git+file://$PWD"  # or anything else that pip can build
set -euo pipefail

repository=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv venv
python=$scratch/venv/bin/python

# Links to torch and what it requires, which does not include NumPy: pip then finds them installed.
python3 - "$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')" <<'PYTHON'
import re
import sys
from importlib import metadata
from pathlib import Path

target, waiting, seen = Path(sys.argv[1]), ["torch"], {"setuptools"}
GPU_PARTS = re.compile("nvidia-|cuda-")
while waiting:
    if (name := waiting.pop()) in seen:
        continue
    seen.add(name)
    try:
        package = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        continue
    for line in package.requires or []:
        if "extra ==" not in line or GPU_PARTS.match(line):
            waiting.append(re.split(r"[^\w.-]", line)[0])
    for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
        if not (target / top).exists():
            (target / top).symlink_to(package.locate_file(top))
PYTHON

# A build in the checkout would pack whatever an earlier one left in build/.
if [[ $# -eq 0 ]]; then
  mkdir source
  tar -C "$repository" --exclude=__pycache__ -cf - \
    README.md pyproject.toml setup.py sedsep utils egs/TEMPLATE | tar -C source -xf -
fi
"$python" -m pip wheel --quiet --no-deps --wheel-dir wheels "${1:-./source}"
rm -rf source
"$python" -m pip install --quiet --no-compile wheels/sedsep-*.whl
"$python" -m pip list 2>/dev/null | grep -iE '^(sedsep|torch|numpy|pandas) '

"$python" - <<'PYTHON'
from pathlib import Path

import numpy as np
import soundfile

for name, hertz in (("hum", 200), ("whistle", 2000)):
    Path("sounds", name).mkdir(parents=True)
    for take in range(3):
        tone = np.sin(2 * np.pi * (hertz + 10 * take) * np.arange(8000) / 16000)
        soundfile.write(f"sounds/{name}/{take}.wav", 0.3 * tone, 16000)
PYTHON

# No environment is active from here on.
unset PYTHONPATH VIRTUAL_ENV
export PATH=/usr/bin:/bin
steps="training.min_steps=0 training.max_steps=4 training.validations=1"
SEDSEP_OFFLINE=1 venv/bin/sedsep new-recipe recipe --soundbank sounds --clip-seconds 2
recipe/run.sh --nj 1 --detector-args "$steps" --separator-args "$steps"
venv/bin/sedsep check recipe/data
venv/bin/sedsep detect recipe/exp/models/fused.safetensors sounds --output events.tsv
grep -q event_label events.tsv
echo "The installed package works."
