"""Writing the folder of a review: `index.html`, and the excerpts that it shows one at a time."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from sedsep.errors import UserError
from sedsep.files import digest, write_text
from sedsep.inference.inputs import Inputs
from sedsep.labels.cells import escape_name
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.verdicts import DETECTED
from sedsep.labels.writing import BAND_COLUMNS
from sedsep.progress import progress
from sedsep.review.excerpts import LONGEST_REVIEWED_SECONDS, write_excerpt
from sedsep.review.orders import ORDERS, ordered

logger = logging.getLogger(__name__)

PAGE, EXCERPTS = "index.html", "sedsep-excerpts"
SAVED_COLUMNS = [*EVENT_COLUMNS, "verdict", *DETECTED.values(), "detected_confidence"]
SHORTEST_REVIEWED_SECONDS = 0.001


@dataclass(frozen=True)
class ReviewOptions:
    order: str = "sample"
    limit: int = 5000
    """The page has this many detections at most: the first in `order`."""
    channel: int | None = None
    slowdown: float | None = None
    top_hz: float | None = None


def write_review(
    folder: Path, detections: pd.DataFrame, files: Mapping[str, Path], options: ReviewOptions
) -> int:
    """Returns the exit status, which is 1 if a recording was unreadable and was left out."""
    if (folder / PAGE).exists() or folder.is_file():
        raise UserError(
            f"{folder}: is a file or has a page already, on which a review may be under way. "
            "Choose another folder, or remove this one."
        )
    chosen = detections.iloc[ordered(detections, options.order)[: options.limit]]
    if len(chosen) < len(detections):
        logger.info(
            "Taking the first %d of %d detections in the order '%s'. --limit changes that.",
            *(len(chosen), len(detections), options.order),
        )
    inputs = Inputs({name: files[name] for name in chosen["filename"].unique()}, options.channel)
    (folder / EXCERPTS).mkdir(parents=True, exist_ok=True)
    items = dict(_items(folder, chosen.sort_values(["filename", "onset"]), inputs, options))
    if not items:
        raise UserError("no detection could be played, for the reasons above.")
    # The orders are those of the whole table, so that a part of its sample is still a sample.
    places = {row: place for place, row in enumerate(items)}
    orders = {
        order: [places[row] for row in detections.index[ordered(detections, order)] if row in items]
        for order in ORDERS
    }
    review = {
        "id": digest(chosen[EVENT_COLUMNS].sort_values(EVENT_COLUMNS).to_numpy().tolist()),
        "items": list(items.values()),
        "orders": orders,
        "order": options.order,
        "classes": sorted(detections["event_label"].unique()),
        "represented": len(detections if options.order == "sample" else items),
        "columns": SAVED_COLUMNS,
    }
    templates = Environment(
        loader=PackageLoader("sedsep.review"), autoescape=True, undefined=StrictUndefined
    )
    write_text(folder / PAGE, templates.get_template("review.html").render(review=review))
    logger.info("Wrote %s, with %d detections. Open it in a browser.", folder / PAGE, len(items))
    return inputs.exit_status()


def _items(
    folder: Path, detections: pd.DataFrame, inputs: Inputs, options: ReviewOptions
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each detection's row, and what the page needs to know of it."""
    rows = detections.astype(object).where(detections.notna(), None).to_dict("index")
    for index, row in progress(rows.items(), "Cutting excerpts"):
        name, onset, offset, label = (row[column] for column in EVENT_COLUMNS)
        if name not in inputs.files:
            continue
        seconds = min(max(offset - onset, SHORTEST_REVIEWED_SECONDS), LONGEST_REVIEWED_SECONDS)
        event, stem = (onset, round(onset + seconds, 9)), f"{EXCERPTS}/{index}"
        try:
            excerpt = write_excerpt(
                folder / stem, inputs.files[name], event, options.slowdown, options.top_hz
            )
        except UserError as error:
            inputs.fail(name, error)
            continue
        band = [row[column] for column in BAND_COLUMNS]
        item = {
            "name": name,
            "nameCell": escape_name(name),
            "onset": onset,
            "offset": min(event[1], excerpt.end),
            "label": label,
            "confidence": row["confidence"],
            "band": None if None in band else band,
            "isShortened": offset - onset > LONGEST_REVIEWED_SECONDS,
            "stem": stem,
        }
        yield index, item | asdict(excerpt)
