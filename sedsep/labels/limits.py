"""The largest label files that are read. AudioSet's strong labels have under a million rows."""

from sedsep.errors import UserError

MAX_BYTES = 200_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 50_000_000
MAX_SECONDS = 366 * 24 * 3600


def check_table_size(origin: str, rows: int, columns: int = 1) -> None:
    for count, limit, unit in [
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ]:
        if count > limit:
            raise UserError(
                f"{origin}: has {count:,} {unit}, and the limit is {limit:,}. Split it into "
                "several files, and give their folder."
            )
