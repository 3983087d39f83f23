"""Fetching one large file over a connection that may break."""

import logging
import time
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

import requests
from tqdm import tqdm

from sedsep.downloads.archives import require_space
from sedsep.errors import UserError
from sedsep.progress import progress

logger = logging.getLogger(__name__)

BLOCK = 1 << 16  # A broken connection loses the block in hand.
TIMEOUT_SECONDS = 60
RETRY_SECONDS = (1, 4, 15, 60)
"""The waits after successive attempts that got no further."""

_TEMPORARY_ERRORS = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
)


def fetch(url: str, target: Path, retry_seconds: Sequence[float] = ()) -> None:
    """Download to `target`, resuming from whatever an earlier call left in `<target>.part`.

    `retry_seconds` replaces the usual waits between attempts.
    """
    retry_seconds = retry_seconds or RETRY_SECONDS
    partial = target.with_name(f"{target.name}.part")
    partial.touch()
    furthest, waits = partial.stat().st_size, iter(retry_seconds)
    while cause := _attempt(url, partial):
        if (size := partial.stat().st_size) > furthest:
            furthest, waits = size, iter(retry_seconds)
        if (wait := next(waits, None)) is None:
            raise UserError(f"{url}: {cause}. Run again to go on from byte {size:,}.")
        logger.warning("%s: %s. Trying again in %d s.", url, cause, wait)
        time.sleep(wait)
    partial.replace(target)


def _attempt(url: str, partial: Path) -> str | None:
    """Try to complete `partial`. Returns the cause of a failure that is worth another try."""
    have = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            return _receive(response, url, partial, have)
    except _TEMPORARY_ERRORS as error:
        return f"the connection failed ({error})"
    except requests.RequestException as error:
        raise UserError(f"{url}: {error}.") from None


def _receive(response: requests.Response, url: str, partial: Path, have: int) -> str | None:
    status, extent = response.status_code, response.headers.get("Content-Range", "")
    answer = f"the server answered {status} {response.reason}"
    if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return answer
    refused = status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
    resumed = status == HTTPStatus.PARTIAL_CONTENT
    if refused and extent == f"bytes */{have}":
        return None
    if refused or (resumed and not extent.startswith(f"bytes {have}-")):
        partial.write_bytes(b"")
        return "the server cannot resume from what is on disk"
    if not response.ok:
        raise UserError(f"{url}: {answer}.")
    if "html" in response.headers.get("Content-Type", ""):
        raise UserError(f"{url}: the server sent a web page, not the file.")
    # A server that ignores the range sends the whole file.
    _save(response, partial, start=have if resumed else 0)
    return None


def _save(response: requests.Response, partial: Path, start: int) -> None:
    announced = response.headers.get("Content-Length", "")
    total = start + int(announced) if announced.isdecimal() else None
    options = {"total": total, "initial": start, "unit": "B", "unit_scale": True}
    with partial.open("ab" if start else "wb") as file:
        if total:
            # Unpacked, it takes at least as much again.
            require_space(partial.parent, 2 * total - start, partial.stem)
        bar: tqdm[None] = progress(None, f"Downloading {partial.stem}", **options)
        with bar:
            for block in response.iter_content(BLOCK):
                bar.update(file.write(block))
