"""`sedsep export MODEL --output M.onnx`"""

import argparse
import logging
from pathlib import Path

import sedsep
from sedsep.cli.startup import quick_imports
from sedsep.cli.trust import add_trust_argument
from sedsep.errors import UserError
from sedsep.inference.inputs import find_inputs, protect

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    purpose = "a model file, from a recipe's exp/models/, or `yamnet`"
    add("model", type=Path, metavar="MODEL", help=purpose)
    add("--output", type=Path, required=True, metavar="M.onnx", help="the file to write")
    add("--sources", action="store_true", help="of a fused model, give sources instead of scores")
    add("--int8", action="store_true", help="detect in 8 bits: faster, and a little less exact")
    purpose = "recordings that are typical of your own, to set the ranges for --int8"
    add("--calibration", type=Path, nargs="+", default=[], metavar="AUDIO", help=purpose)
    add_trust_argument(parser)


def run(options: argparse.Namespace) -> None:
    from sedsep.inference.onnx_file import SUFFIX, is_exported

    if not is_exported(options.output):
        raise UserError(f"{options.output}: end the name with {SUFFIX}, by which sedsep knows it.")
    if options.calibration and not options.int8:
        raise UserError("--calibration is for --int8. Give both, or neither.")
    recordings = list(find_inputs(options.calibration).values())
    protect([options.model, *recordings], [options.output])
    with quick_imports():
        from sedsep.export.exporting import export_model

    model = sedsep.load(options.model, "cpu")
    metadata = export_model(model, options.output, options.sources, options.int8, recordings)
    gives = "sources" if metadata.output == "sources" else f"scores of {len(model.classes)} classes"
    megabytes = options.output.stat().st_size / 1e6
    logger.info("Wrote %s (%.1f MB, %s, %s)", options.output, megabytes, metadata.precision, gives)
