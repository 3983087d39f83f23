"""Parsing Praat's TextGrids, in their long and short text forms, into a table."""

import re
from dataclasses import replace

from sedsep.errors import UserError
from sedsep.labels.cells import escape_formula
from sedsep.labels.table import Table, make_table

# Praat reads only quoted text and free-standing numbers, and takes the rest for comments.
# crowsetta is not used: it reads a time of `5e-05` as 5.
_TOKEN = re.compile(r'"((?:[^"]++|"")*+)"|(?<![^\s=])(-?\d[\d.eE+-]*+)(?!\S)|!.*')


def is_textgrid(text: str) -> bool:
    return text.lstrip().startswith('File type = "ooTextFile')


def parse_textgrid(text: str, origin: str) -> Table:
    """A row for each interval or point that has text. A point is an event of no length."""
    tokens = (token[token.lastindex] for token in _TOKEN.finditer(text) if token.lastindex)
    rows, places = [], []
    try:
        _, object_class, _, _ = [next(tokens) for _ in range(4)]
        if object_class != "TextGrid":
            raise ValueError(object_class)
        for _ in range(int(next(tokens, "0"))):
            tier_class, tier, _, _, size = [next(tokens) for _ in range(5)]
            for number in range(1, int(size) + 1):
                onset = next(tokens)
                offset = next(tokens) if tier_class == "IntervalTier" else onset
                if label := " ".join(next(tokens).replace('""', '"').split()):
                    rows.append([tier, onset, offset, escape_formula(label)])
                    places.append(f"{origin}, tier {tier!r}, item {number}")
        if next(tokens, None) is not None:
            raise ValueError("more items than the file declares")
    except (StopIteration, ValueError):
        raise UserError(
            f"{origin}: not a complete TextGrid. Open it in Praat, and save it as a text file."
        ) from None
    table = make_table(origin, ["tier", "onset", "offset", "text"], rows, places.__getitem__)
    return replace(table, implied={"tier": "tier", "event_label": "text"}, tool="Praat")
