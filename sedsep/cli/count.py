"""`sedsep count DETECTIONS --by recording|folder|day|hour|hour-of-day`"""

import argparse
import logging
import sys
from pathlib import Path

import pandas as pd

from sedsep.cli.label_options import add_label_arguments
from sedsep.counting.clock import counting_zone, parse_zone
from sedsep.counting.survey import Survey
from sedsep.counting.table import CLOCK_KEYS, KEYS, count_events, format_counts
from sedsep.errors import UserError, counted, listed
from sedsep.files import write_text
from sedsep.inference.inputs import protect
from sedsep.labels.cells import clean_label
from sedsep.labels.files import find_label_files
from sedsep.labels.options import LabelOptions
from sedsep.labels.reading import LabelReader

logger = logging.getLogger(__name__)

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "detections", type=Path, metavar="DETECTIONS", help="a table of events, or a folder of them"
    )
    purpose = "default: recording. Repeat it to combine them, as in --by folder --by day"
    add("--by", choices=[key.replace("_", "-") for key in KEYS], action="append", help=purpose)
    lengths = parser.add_mutually_exclusive_group().add_argument
    purpose = "the recordings, which give the hours recorded and the times in their headers"
    lengths("--audio", type=Path, metavar="DIR", help=purpose)
    purpose = "the columns filename and duration, where the audio is not at hand"
    lengths("--durations", type=Path, metavar="TABLE", help=purpose)
    purpose = "also count the recordings that DETECTIONS does not name, as having no events"
    add("--all-recordings", action="store_true", help=purpose)
    add("--output", type=Path, metavar="FILE", help=".tsv or .csv; default: standard output")
    add("--plot", type=Path, metavar="FILE", help=", ".join(PLOT_SUFFIXES))
    add = parser.add_argument_group("clock times").add_argument
    purpose = "count the hours and days of this zone, such as Europe/Oslo; default: the recorders'"
    add("--timezone", metavar="ZONE", help=purpose)
    purpose = "the zone of times that state none, such as UTC or UTC-5"
    add("--recorder-timezone", metavar="ZONE", help=purpose)
    purpose = "take times only from there; by default, the two must agree"
    add("--clock", choices=["name", "header"], help=purpose)
    add_label_arguments(parser)


def run(options: argparse.Namespace) -> int:
    by = list(dict.fromkeys(key.replace("-", "_") for key in options.by or ["recording"]))
    zone, recorder_zone = (
        text and parse_zone(text) for text in (options.timezone, options.recorder_timezone)
    )
    _check_outputs(options)
    survey, classes = _read_survey(options)
    if set(by) & set(CLOCK_KEYS):
        survey.find_starts(options.clock, recorder_zone)
        starts = {name: each.start for name, each in survey.recordings.items() if each.start}
        zone = counting_zone(starts, zone or recorder_zone)
        clock = zone or "the recorders' own time, whose zone is not stated"
        logger.info("Hours and days are in %s. --timezone converts them.", clock)
    for reason, names in survey.left_out.items():
        logger.error("Not counted: %s: %s.", listed(names), reason)
    if not survey.recordings:
        raise UserError(f"{options.detections}: no recording is left to count.")
    table = count_events(survey.events, survey.recordings, by, classes, zone)
    if options.output:
        is_csv = options.output.suffix.lower() == ".csv"
        write_text(options.output, format_counts(table, "," if is_csv else "\t"))
        totals = counted(table.events.sum(), "event"), counted(len(survey.recordings), "recording")
        logger.info("Wrote %s (%s in %s)", options.output, *totals)
    else:
        sys.stdout.write(format_counts(table))
    if options.plot:
        from sedsep.counting.plot import plot_counts  # matplotlib is slow to import.
        from sedsep.report.spectrogram import save_figure

        save_figure(plot_counts(table, by, zone), options.plot)
    return int(bool(survey.left_out))


def _check_outputs(options: argparse.Namespace) -> None:
    if options.plot and options.plot.suffix.lower() not in PLOT_SUFFIXES:
        raise UserError(f"{options.plot}: end the plot's name with {', '.join(PLOT_SUFFIXES)}.")
    if options.output and options.output.suffix.lower() not in (".tsv", ".csv", ".txt"):
        raise UserError(f"{options.output}: end the table's name with .tsv or .csv.")
    source = options.detections
    inputs = find_label_files(source) if source.is_dir() else [source]
    protect(
        filter(None, [*inputs, options.durations]), filter(None, [options.output, options.plot])
    )


def _read_survey(options: argparse.Namespace) -> tuple[Survey, list[str]]:
    reader = LabelReader(LabelOptions(dict(options.columns)))
    durations = options.durations and reader.load_durations(options.durations)
    labels = reader.read_detections(options.detections)
    reader.check_options_were_used()
    if labels.kind == "weak":
        raise UserError(f"{options.detections}: has no onsets and offsets, which counting needs.")
    survey = Survey(
        _confident(labels.events, options), labels.filenames, options.skip_missing_audio
    )
    if options.audio:
        survey.measure_audio(options.audio, options.all_recordings)
    elif options.durations:
        survey.take_durations(durations, options.durations, options.all_recordings)
    elif options.all_recordings:
        raise UserError("--all-recordings needs --audio or --durations, which lists them.")
    else:
        logger.warning(
            "The hours recorded are unknown, and a recording is taken to end with its last "
            "event. Give the recordings' folder as --audio."
        )
    found = sorted(set(labels.events.event_label))
    wanted = list(dict.fromkeys(map(clean_label, options.classes)))
    if absent := [name for name in wanted if name not in found]:
        logger.warning("No detection is of %s. There are: %s.", listed(absent), listed(found))
    return survey, wanted or found or [""]


def _confident(events: pd.DataFrame, options: argparse.Namespace) -> pd.DataFrame:
    if not options.min_confidence or events.empty:
        return events
    if "confidence" not in events:
        raise UserError(
            f"{options.detections}: has no confidences for --min-confidence. Write it with "
            "`sedsep detect --confidence`."
        )
    return events[~(events.confidence < options.min_confidence)]
