"""The largest inputs that sedsep accepts. docs/limits.md lists them for users."""

import re
from pathlib import Path

from sedsep.errors import UserError

# Recordings
MIN_SAMPLE_RATE = 50
MAX_SAMPLE_RATE = 2_000_000
MAX_CHANNELS = 256
MAX_RECORDING_DAYS = 14
MAX_STREAM_FRAMES = 2**16  # Without a break between events. It is 70 minutes at 64 ms.

# Recipes and models
MIN_RECIPE_RATE = 1000
MAX_RECIPE_RATE = 768_000
MIN_CLIP_SECONDS = 0.05
MAX_CLIP_SECONDS = 600
MAX_CLIP_SAMPLES = 2**25
MAX_SPECTROGRAM_VALUES = 2**28
MAX_WINDOW_SAMPLES = 2**15
MAX_MEL_BANDS = 1024
MAX_DILATED_BLOCKS = 16
MAX_FILTER_FRAMES = 10_001
MAX_BATCH_CLIPS = 4096
MAX_PARAMETERS = 200_000_000
MAX_MODULES = 20_000
MAX_ONNX_BYTES = 2**31

# Label files and other tables. AudioSet's strong labels have about a million rows.
MAX_TABLE_BYTES = 200_000_000
MAX_TABLE_ROWS = 5_000_000
MAX_TABLE_COLUMNS = 20_000
MAX_TABLE_CELLS = 50_000_000
MAX_EVENT_SECONDS = 366 * 86400
MAX_REVIEWED_DETECTIONS = 20_000  # A browser keeps about 5 MB for a page.

# YAML files, and the JSON in a model file
MAX_YAML_BYTES = 2**20
MAX_YAML_VALUES = 100_000
MAX_NESTING = 32

_UNDECODABLE = re.compile("[\ud800-\udfff]")
_BREAKS_A_TABLE = re.compile("[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")


def check_recording(origin: object, sample_rate: float, samples: int, channels: int) -> None:
    """Refuse a recording past the limits. Such numbers usually come from a damaged header."""
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise UserError(
            f"{origin}: has a sample rate of {sample_rate} Hz, and the limits are "
            f"{MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE:,} Hz. Correct the rate, or resample it."
        )
    if channels > MAX_CHANNELS:
        raise UserError(
            f"{origin}: has {channels} channels, and the limit is {MAX_CHANNELS}. Keep fewer."
        )
    if (days := samples / sample_rate / 86400) > MAX_RECORDING_DAYS:
        raise UserError(
            f"{origin}: lasts {days:.1f} days at {sample_rate} Hz, and the limit is "
            f"{MAX_RECORDING_DAYS} days. Check its header, or split it into several files."
        )


def check_clip(sample_rate: int | None, seconds: float | None) -> None:
    """Refuse a command's `--sample-rate` and `--clip-seconds` past the limits of a recipe's."""
    samples = sample_rate and seconds and sample_rate * seconds
    for name, value, low, high in [
        ("--sample-rate", sample_rate, MIN_RECIPE_RATE, MAX_RECIPE_RATE),
        ("--clip-seconds", seconds, MIN_CLIP_SECONDS, MAX_CLIP_SECONDS),
        ("samples in a clip", samples, 1, MAX_CLIP_SAMPLES),
    ]:
        if value is not None and not low <= value <= high:
            raise UserError(f"{name}: {value:g} is outside the limits, {low:,} to {high:,}.")


def check_table_size(origin: str, rows: int, columns: int = 1) -> None:
    for count, limit, unit in [
        (rows, MAX_TABLE_ROWS, "rows"),
        (columns, MAX_TABLE_COLUMNS, "columns"),
        (rows * columns, MAX_TABLE_CELLS, "cells"),
    ]:
        if count > limit:
            raise UserError(
                f"{origin}: has {count:,} {unit}, and the limit is {limit:,}. Split it into "
                "several files, and give their folder."
            )


def check_file_name(path: Path | str) -> None:
    """Refuse a name that cannot be written as one cell of a UTF-8 table."""
    if _UNDECODABLE.search(name := str(path)):
        raise UserError(f"{name!a}: its name is not UTF-8. Rename it.")
    if _BREAKS_A_TABLE.search(name):
        raise UserError(f"{name!r}: its name holds a tab or a line break. Rename it.")
