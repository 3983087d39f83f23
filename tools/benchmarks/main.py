"""Time sedsep beside each baseline, and print how many times faster it is."""

import argparse
import importlib
import json
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import torch
from timing import Timing, timed

# The module, our function in it, and its argument. The baseline is the function `plain_<ours>`.
SIDES = {
    "detector_train": ("networks", "train_detector", "dcase2021"),
    "multiscale_train": ("networks", "train_detector", "ms_k35_sa22_cs4"),
    "separator_train": ("networks", "train_separator", 3),
    "separator_train_16": ("networks", "train_separator", 16),
    "detect": ("networks", "detect", 48),
    "detect_beside_onnx": ("deployment", "detect", "torch"),
    "detect_onnx": ("deployment", "detect", "float32"),
    "detect_int8": ("deployment", "detect", "int8"),
    "separate": ("networks", "separate", 4),
    "yamnet": ("tagging", "tag", 60),
    "features": ("extraction", "extract", 200),
}
FOR_GPUS = {"separator_train_16"}
# Modules with a function of the benchmark's name, which times both sides itself.
PAIRS = {"mix": "mixing"} | dict.fromkeys(
    ["score", "score_exact", "score_command", "bootstrap"], "scoring"
)


def time_side(module: str, function: str, argument: object) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        return timed(getattr(importlib.import_module(module), function)(Path(folder), argument))


def time_pair(module: str, function: str) -> list[Timing]:
    return list(map(Timing, getattr(importlib.import_module(module), function)()))


@cache
def alone(function, *arguments):
    """In a new process, so that neither side inherits the other's threads or allocator."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(name: str) -> list[Timing]:
    if name in PAIRS:
        return alone(time_pair, PAIRS[name], name)
    module, function, argument = SIDES[name]
    # The exported models' rows share one baseline, which is then timed only once.
    theirs = None if module == "deployment" else argument
    return [
        alone(time_side, module, function, argument),
        alone(time_side, module, f"plain_{function}", theirs),
    ]


def main() -> None:
    known = [*SIDES, *PAIRS]
    usual = [name for name in known if name not in FOR_GPUS or torch.cuda.is_available()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(known)}")
    parser.add_argument("--json", action="store_true", help="print {name: ratio}")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    table, ratios = sys.stderr if options.json else sys.stdout, {}
    print(f"{'':19}{'sedsep (s)':>12}{'warm-up':>9}{'baseline (s)':>14}{'ratio':>8}", file=table)
    for name in options.names or usual:
        ours, baseline = measure(name)
        ratios[name] = baseline.seconds / ours.seconds
        row = f"{ours.seconds:12.3f}{ours.warm_up:9.2f}{baseline.seconds:14.3f}{ratios[name]:8.1f}"
        print(f"{name:19}{row}", file=table, flush=True)
    if options.json:
        print(json.dumps(ratios))


if __name__ == "__main__":
    main()
