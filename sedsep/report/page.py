"""`report.html`, which needs no other file, no network and no script."""

from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from sedsep.report.charts import Gallery
from sedsep.report.document import Document, Section
from sedsep.report.examples import Examples


@dataclass(frozen=True)
class Extras:
    """What the page has and `RESULTS.md` does not."""

    sections: Sequence[Section]
    galleries: Sequence[Gallery]
    sweep: str | None
    """A data URI."""
    examples: Sequence[Examples]
    configurations: dict[str, str]
    """YAML, by the name of its experiment."""


def format_page(document: Document, extras: Extras) -> str:
    templates = Environment(
        loader=PackageLoader("sedsep.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(document=document, extras=extras)
