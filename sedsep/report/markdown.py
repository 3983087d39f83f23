"""`RESULTS.md`."""

import html
import re
import textwrap
from collections.abc import Iterable

from sedsep.report.document import Cell, Document, Table

# An underscore inside a word, and a bracket that leads nowhere, mean nothing in Markdown.
_MARKUP = re.compile(r"[\\`*|$~#]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])")


def format_markdown(document: Document) -> str:
    parts = [f"# {_text(document.title)}", *map(_text, document.verdicts)]
    for section in document.sections:
        parts += [f"## {section.title}", *map(_text, section.paragraphs)]
        parts += map(_table, section.tables)
    facts = "\n".join(f"- {name}: {_text(value)}" for name, value in document.facts.items())
    parts += ["## This run", facts, "To run it again:", textwrap.indent(document.command, "    ")]
    return "\n\n".join(parts) + "\n"


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))


def _cell(cell: Cell) -> str:
    text = f"**{_text(cell.text)}**" if cell.is_notable else _text(cell.text)
    return f"{text} {_text(cell.note)}".rstrip()


def _table(table: Table) -> str:
    rows: list[Iterable[str]] = [map(_text, table.header), ["---"] * len(table.header)]
    rows += [map(_cell, row) for row in table.rows]
    heading = f"### {_text(table.title)}\n\n" if table.title else ""
    return heading + "\n".join(f"| {' | '.join(row)} |" for row in rows)
