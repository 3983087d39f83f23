"""Parsing evsonganaly's `.not.mat` files of birdsong syllables into a table."""

import io

from sedsep.errors import UserError
from sedsep.labels.table import Table, make_table


def parse_notmat(data: bytes, origin: str) -> Table:
    """The file holds onsets and offsets in milliseconds, and one character for each label."""
    from scipy.io import loadmat  # slow to import

    names = ["onsets", "offsets", "labels"]
    try:
        variables = loadmat(io.BytesIO(data), variable_names=names)
        onsets, offsets, labels = (variables[name].ravel().tolist() for name in names)
        if labels and not isinstance(labels[0], str):
            labels = map(chr, map(int, labels))  # Some editors save the characters' codes.
        rows = [
            [str(round(onset / 1000, 9)), str(round(offset / 1000, 9)), label]
            for onset, offset, label in zip(onsets, offsets, "".join(labels), strict=True)
        ]
    except Exception:  # SciPy raises many kinds of error for a damaged file.
        raise UserError(
            f"{origin}: not a readable .not.mat file. Expected equally many onsets, offsets and "
            "labels, saved by MATLAB with -v7."
        ) from None
    header = ["onset", "offset", "event_label"]
    return make_table(origin, header, rows, lambda row: f"{origin}, syllable {row + 1}")
