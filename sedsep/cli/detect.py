"""`sedsep detect MODEL AUDIO...`"""

import argparse
import logging
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from sedsep.cli.detect_stream import add_stream_arguments, detect_in_stream, is_stream
from sedsep.cli.goal_options import add_goal_arguments, read_goal
from sedsep.cli.models import add_input_arguments, load_model
from sedsep.errors import counted
from sedsep.inference.inputs import Inputs, find_inputs, output_names, protect
from sedsep.labels.events import no_events
from sedsep.labels.writing import (
    FORMATS,
    PER_RECORDING,
    format_events,
    plan_files,
    shows_bands,
    write_events,
)
from sedsep.progress import progress
from sedsep.scoring.folders import score_paths, write_operating_points, write_scores

if TYPE_CHECKING:
    from sedsep.inference.base_pipeline import BasePipeline
    from sedsep.inference.resuming import Journal

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(
        parser, other_models=", an exported one, or `yamnet` for 521 everyday sounds"
    )
    add = parser.add_argument
    purpose = "report only this class; repeat it for several"
    add("--class", dest="classes", action="append", default=[], metavar="NAME", help=purpose)
    purpose = "default: standard output. For Audacity or Raven tables of several files, a folder"
    add("--output", type=Path, metavar="FILE", help=purpose)
    add("--format", choices=FORMATS, help="default: by FILE's ending, or else tsv")
    purpose = "add a column of confidences to tsv and audacity; raven and json always have them"
    add("--confidence", action="store_true", help=purpose)
    add("--operating-points", type=Path, metavar="DIR", help="write a table for each threshold")
    add("--scores", type=Path, metavar="DIR", help="write each file's smoothed frame scores")
    purpose = "draw each file's events under its spectrogram, and a long file's on pages too"
    add("--plot", type=Path, metavar="DIR", help=purpose)
    add_goal_arguments(parser)
    add_stream_arguments(parser)


def run(options: argparse.Namespace) -> int:
    if is_stream(options):
        detect_in_stream(options)
        return 0
    goal, paths = read_goal(options), find_inputs(options.audio)
    _check_outputs(options, paths)
    model = load_model(options.model, options.classes)
    model.require("detector")
    model.pipeline.postprocessing = goal.apply(model.pipeline.postprocessing, model.classes)
    from sedsep.inference.detecting import with_bands
    from sedsep.inference.resuming import Journal

    inputs = Inputs(paths, options.channel, model.channel)
    journal = Journal(model, inputs, _journal_folder(options) if len(paths) > 1 else None)
    events = _detect(options, model.pipeline, journal)
    if not inputs.files:
        return inputs.exit_status()
    if shows_bands(options.output, options.format):
        events = with_bands(events, inputs.files, model.sample_rate)
    names = list(inputs.files)
    if options.output:
        write_events(options.output, events, names, options.format, options.confidence)
        totals = counted(len(events), "event"), counted(len(inputs.files), "file")
        logger.info("%s: %s in %s", options.output, *totals)
    else:
        sys.stdout.write(format_events(events, names, options.format or "tsv", options.confidence))
    if options.plot:
        _plot(options.plot, events, model.pipeline, journal, inputs)
    if not inputs.failures:
        journal.remove()
    return inputs.exit_status()


def _check_outputs(options: argparse.Namespace, paths: dict[str, Path]) -> None:
    """Raise now whatever writing would raise after hours of work."""
    outputs = score_paths(options.scores, paths) if options.scores else []
    if options.output:
        outputs += plan_files(options.output, no_events(), list(paths), options.format)
    else:
        format_events(no_events(), list(paths), options.format or "tsv")
    protect([options.model, *paths.values()], outputs)
    parent = options.output and options.output.parent
    for folder in filter(None, [parent, options.operating_points, options.scores, options.plot]):
        folder.mkdir(parents=True, exist_ok=True)


def _journal_folder(options: argparse.Namespace) -> Path | None:
    if options.output and options.format not in PER_RECORDING:
        return options.output.with_name(f".{options.output.name}.resume")
    folder = options.output or options.operating_points or options.scores or options.plot
    return folder and folder / ".resume"


def _detect(
    options: argparse.Namespace, pipeline: "BasePipeline", journal: "Journal"
) -> pd.DataFrame:
    from sedsep.inference.detecting import GROUP_SCORES, find_events, in_groups

    if not (options.scores or options.operating_points):
        return find_events(pipeline, pipeline.postprocessing, journal.scores_or_events())
    # Each operating point is one table for all the files.
    limit = math.inf if options.operating_points else GROUP_SCORES
    tables = []
    for scores in in_groups(pipeline, journal.scores(), limit):
        tables.append(pipeline.postprocessing.detect(scores))
        if scores.filenames:
            smoothed = pipeline.postprocessing.smooth(scores)
            if options.scores:
                write_scores(options.scores, smoothed)
            if options.operating_points:
                write_operating_points(options.operating_points, smoothed)
    return pd.concat(tables, ignore_index=True)


def _plot(
    folder: Path, events: pd.DataFrame, pipeline: "BasePipeline", journal: "Journal", inputs: Inputs
) -> None:
    from sedsep.report.spectrogram import plot_events, save_figure  # matplotlib is slow to import.
    from sedsep.report.spectrogram_pages import plot_pages, row_seconds, save_pages

    rows = events.groupby("filename").indices
    seconds, rate = row_seconds(pipeline.frame_seconds), pipeline.description.sample_rate
    for name, stem in progress(output_names(inputs.files).items(), "Plotting"):
        audio, path = inputs.files[name], folder / f"{stem}.png"
        if journal.has(name, path):
            continue
        found = events.iloc[rows.get(name, [])]
        if audio.samples > 2 * seconds * audio.sample_rate:
            pages = plot_pages(audio, found, pipeline.classes, name, seconds, rate)
            save_pages(folder / f"{stem}.pages", pages)
        save_figure(plot_events(audio, found, pipeline.classes, name), path)
        journal.note(name, path)
