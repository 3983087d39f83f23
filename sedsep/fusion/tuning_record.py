"""Which model files a tuning was made for. Its thresholds suit no other weights."""

from pathlib import Path

from sedsep.errors import UserError
from sedsep.files import file_digest, read_json, write_json

RECORD = "models.json"


def record_models(tuning: Path, model: Path, separator: Path | None) -> None:
    write_json(tuning / RECORD, _checksums(model, separator))


def check_models(tuning: Path, model: Path, separator: Path | None) -> None:
    """A tuning of version 0.2 has no record, and passes."""
    if (tuning / RECORD).exists() and read_json(tuning / RECORD) != _checksums(model, separator):
        raise UserError(
            f"{tuning}: was tuned for another --model or --separator, or before one of them was "
            "trained again. Run `sedsep tune` with the same files."
        )


def _checksums(model: Path, separator: Path | None) -> dict[str, str | None]:
    return {"model": file_digest(model), "separator": file_digest(separator) if separator else None}
