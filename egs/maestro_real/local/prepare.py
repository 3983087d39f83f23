"""Writes one fold of MAESTRO Real as the sets train, validation and test.

Usage: prepare.py CORPUS FOLD DATA_DIR
"""

import sys
from pathlib import Path

import pandas as pd
import soundfile

SETS = {"train": "train", "val": "validation", "test": "test"}


def write_set(corpus: Path, fold_list: Path, folder: Path) -> None:
    clips, events = [], []
    for name in pd.read_csv(existing(fold_list))["filename"]:  # such as city_center/city_center_02
        audio = existing(corpus / "development_audio" / f"{name}.wav")
        labels = existing(corpus / "development_annotation" / f"soft_labels_{name}.txt")
        clips.append((audio.name, audio))
        events.append(read_soft_labels(labels, soundfile.info(audio).duration, audio.name))
    folder.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(clips, columns=["filename", "path"])
    table.to_csv(folder / "clips.tsv", sep="\t", index=False)
    pd.concat(events).to_csv(folder / "events.tsv", sep="\t", index=False)


def read_soft_labels(path: Path, seconds: float, filename: str) -> pd.DataFrame:
    rows = pd.read_csv(path, sep="\t", names=["onset", "offset", "event_label", "confidence"])
    # The labels come in whole seconds, which may run past the end of the audio.
    rows = rows[rows["onset"] < seconds].assign(
        offset=lambda rows: rows["offset"].astype(float).clip(upper=seconds),
        confidence=lambda rows: rows["confidence"].clip(upper=1),
    )
    rows.insert(0, "filename", filename)
    return rows


def existing(path: Path) -> Path:
    if not path.is_file():
        sys.exit(f"{path}: no such file. README.md says what to download, and db.sh where it lies.")
    return path


if __name__ == "__main__":
    corpus, fold, data = Path(sys.argv[1]).expanduser().absolute(), sys.argv[2], Path(sys.argv[3])
    for split, name in SETS.items():
        write_set(corpus, corpus / "development_folds" / f"fold{fold}_{split}.csv", data / name)
