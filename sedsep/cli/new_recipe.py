"""`sedsep new-recipe`: a recipe for users' own recordings or sounds."""

import argparse
import shlex
from dataclasses import asdict
from pathlib import Path

from sedsep.cli.label_options import add_label_arguments, label_options
from sedsep.cli.trust import add_trust_argument
from sedsep.corpora.own.config import RecordingsConfig
from sedsep.design.recipes import RecipeOptions
from sedsep.errors import UserError
from sedsep.recipe.new import create_recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="the recipe's folder, new or empty")
    add("--audio", type=Path, metavar="DIR", help="recordings: a folder, or Kaldi's wav.scp")
    add(
        "--labels",
        type=Path,
        metavar="PATH",
        action="append",
        default=[],
        help="a label file or a folder of them; once for strong labels and again for weak ones",
    )
    add(
        "--labelled",
        type=Path,
        metavar="TABLE",
        help="if recordings were labelled only in parts: those parts' filename, onset and offset",
    )
    add("--stems", type=Path, metavar="DIR", help="for separation: a subfolder for each mixture")
    add("--soundbank", type=Path, metavar="DIR", help="instead: a folder of sounds for each class")
    add(
        "--split-by",
        choices=["recording", "site"],
        help="what is kept within one split; a site is a folder directly below --audio",
    )
    add(
        "--splits",
        type=Path,
        metavar="TABLE",
        help="your own split: a table with the columns filename, and split or group",
    )
    add("--channel", type=int, metavar="N", help="keep this one, counted from 1, not their mean")
    add("--sample-rate", type=int, metavar="HZ", help="default: that of the audio")
    add("--clip-seconds", type=float, metavar="SECONDS", help="default: to suit the audio")
    add("--start-from", type=Path, metavar="MODEL", help="fine-tune this model file")
    add_label_arguments(parser)
    add_trust_argument(parser)


def run(options: argparse.Namespace) -> None:
    chosen = RecipeOptions(options.sample_rate, options.clip_seconds, options.start_from)
    splits = options.splits and options.splits.resolve()
    create_recipe(options.folder, _data(options), chosen, splits)
    folder = options.folder.absolute()
    print(f"Wrote {folder}. Its settings are in conf/recipe.yaml. Next:")
    print(f"  sedsep check {shlex.quote(str(folder))}\n  {shlex.quote(str(folder / 'run.sh'))}")


def _data(options: argparse.Namespace) -> RecordingsConfig | Path:
    if options.channel is not None and options.channel < 1:
        raise UserError("--channel counts from 1.")
    given = {
        key: value for key in RecordingsConfig.model_fields if (value := getattr(options, key))
    }
    if options.soundbank and not given.keys() - {"splits"}:
        return options.soundbank.resolve()
    is_paired = bool(options.audio) == bool(options.labels) and (
        options.audio or not options.labelled
    )
    if options.soundbank or not is_paired or not (options.audio or options.stems):
        raise UserError(
            "give --audio with --labels, or --stems, or all three; or only --soundbank."
        )
    given |= asdict(label_options(options))
    return RecordingsConfig(**given).below(Path.cwd())
