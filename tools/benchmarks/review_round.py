"""A simulated round of review, in which the true labels answer for the listener.

    python tools/benchmarks/review_round.py SOUNDBANK WORKDIR [--eval DIR]

It trains on a few labelled soundscapes, reviews detections in others, and trains again. A control
has the same further training without the verdicts. It prints the false alarms of each model at the
first one's recall, on soundscapes of the validation split or else on those of `--eval`.
"""

import argparse
from pathlib import Path

import pandas as pd

from sedsep.audio.files import write_audio
from sedsep.cli.main import main as sedsep_main
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.options import LabelOptions
from sedsep.labels.reading import read_labels
from sedsep.labels.verdicts import DETECTED
from sedsep.labels.writing import write_events
from sedsep.review.excerpts import surroundings
from sedsep.review.orders import ordered
from sedsep.soundscapes.config import SceneConfig
from sedsep.soundscapes.render import render
from sedsep.soundscapes.sampling import Pool, sample_scene
from sedsep.soundscapes.soundbank import scan_soundbank
from sedsep.soundscapes.sounds import SoundCache

SAMPLE_RATE, SECONDS = 16000, 10.0
DETECTOR_ARGS = "training.min_steps=300 training.max_steps=300 remix=off"
# Each folder of soundscapes, the split that its sounds come from, and its size.
FOLDERS = {
    "train/labelled": ("train", 30),
    "train/survey": ("train", 120),
    "validation": ("validation", 30),
    "test": ("validation", 70),
}


def sedsep(*words: object) -> None:
    if sedsep_main(list(map(str, words))):
        raise SystemExit(1)


def mix(soundbank: Path, work: Path) -> None:
    """Write `audio/`, `labels.tsv`, and the survey's labels in `answers.tsv`."""
    sounds, cache, scenes = scan_soundbank(soundbank, seed=0), SoundCache(), []
    for folder, (split, count) in FOLDERS.items():
        pool = Pool.of(sounds, split, SceneConfig())
        names = [f"{folder}/{index}.flac" for index in range(count)]
        scenes += [sample_scene(name, pool, SAMPLE_RATE, SECONDS, seed=0) for name in names]
    for scene in scenes:
        write_audio(work / "audio" / scene.name, render(scene, cache).mixture, SAMPLE_RATE)
    for table, is_survey in ("labels.tsv", False), ("answers.tsv", True):
        chosen = [scene for scene in scenes if ("survey" in scene.name) == is_survey]
        rows = [(scene.name, *event) for scene in chosen for event in scene.events]
        events = pd.DataFrame(rows, columns=EVENT_COLUMNS)
        write_events(work / table, events, [scene.name for scene in chosen])


def overlaps(events: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Each pair that overlaps: the `index` of the event, and the `share` of it that is covered."""
    pairs = events.reset_index().merge(others, on="filename", suffixes=("", "_other"))
    first, last = pairs[["onset", "onset_other"]], pairs[["offset", "offset_other"]]
    share = (last.min(axis=1) - first.max(axis=1)) / (pairs["offset"] - pairs["onset"])
    is_own = pairs["event_label"] == pairs["event_label_other"]
    return pairs.assign(share=share, is_own=is_own)[share > 0]


def listen(detections: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """The table that the page would save. Edges are moved only as far as the page plays."""
    pairs = overlaps(detections, truth)
    pairs = pairs[pairs["is_own"] | (pairs["share"] >= 0.5)].sort_values(["is_own", "share"])
    heard = {pair.index: pair for pair in pairs.itertuples(index=False)}
    rows = []
    for index, name, onset, offset, label in detections[EVENT_COLUMNS].itertuples():
        answer = onset, offset, label, "rejected"
        if pair := heard.get(index):
            start, end = surroundings(onset, offset)
            edges = max(pair.onset_other, start), min(pair.offset_other, end)
            answer = *edges, pair.event_label_other, "accepted"
        rows.append((name, *answer, onset, offset, label))
    return pd.DataFrame(rows, columns=[*EVENT_COLUMNS, "verdict", *DETECTED.values()])


def review(work: Path, model: Path, count: int) -> Path:
    sedsep("detect", model, work / "audio/train/survey", "--output", work / "found.json")
    found = read_events(work / "found.json")
    found["filename"] = "train/survey/" + found["filename"]
    sample = found.iloc[ordered(found, "sample")[:count]]
    table = listen(sample, read_events(work / "answers.tsv"))
    table.to_csv(work / "reviewed.tsv", sep="\t", index=False)
    return work / "reviewed.tsv"


def train(work: Path, name: str, detector_args: str, *options: object) -> Path:
    if not (recipe := work / name).exists():
        data = "--audio", work / "audio", "--labels", work / "labels.tsv"
        sedsep("new-recipe", recipe, *data, *options)
    if not (model := recipe / "exp/models/detector.safetensors").exists():
        sedsep("run", "--recipe-dir", recipe, "--nj", 1, "--detector-args", detector_args)
    return model


def read_events(path: Path) -> pd.DataFrame:
    return read_labels(path, LabelOptions(min_confidence=0)).events


def recall_and_false_alarms(found: pd.DataFrame, truth: pd.DataFrame) -> tuple[float, int]:
    """A detection is right if true events cover half of it; an event is found likewise."""

    def half_covered(events: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
        shares = overlaps(events, others).query("is_own").groupby("index")["share"].sum()
        return events.loc[shares.index[shares >= 0.5]]

    right = half_covered(found, truth)
    return len(half_covered(truth, right)) / len(truth), len(found) - len(right)


def compare(models: dict[str, Path], audio: Path, truth: pd.DataFrame, output: Path) -> pd.Series:
    """Each model's fewest false alarms at the first one's recall, over 50 common thresholds."""
    curves = {}
    for name, model in models.items():
        found, points = output / f"{name}.tsv", output / name
        if not found.exists():
            sedsep("detect", model, audio, "--output", found, "--operating-points", points)
        tables = [found, *sorted(points.glob("*.tsv"))]
        scores = [recall_and_false_alarms(read_events(table), truth) for table in tables]
        curves[name] = pd.DataFrame(scores, columns=["recall", "false_alarms"])
    recall = next(iter(curves.values()))["recall"][0]
    fewest = {name: c["false_alarms"][c["recall"] >= recall].min() for name, c in curves.items()}
    return pd.Series(fewest, name=f"false alarms at a recall of {recall:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("soundbank", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--eval", type=Path, help="a folder with audio/ and labels.tsv")
    parser.add_argument("--detector-args", default=DETECTOR_ARGS)
    options = parser.parse_args()
    work, settings = options.work.resolve(), options.detector_args
    if not (work / "answers.tsv").exists():
        mix(options.soundbank, work)
    first = train(work, "first", settings)
    again = settings, "--start-from", first
    models = {
        "first": first,
        "reviewed": train(work, "reviewed", *again, "--labels", review(work, first, 200)),
        "control": train(work, "control", *again),
    }
    audio = options.eval / "audio" if options.eval else work / "audio/test"
    truth = read_events((options.eval or work) / "labels.tsv")
    if not options.eval:
        truth = truth[truth["filename"].str.startswith("test/")]
    truth = truth.assign(filename=truth["filename"].str.removeprefix("test/"))
    print(compare(models, audio, truth, work / ("eval" if options.eval else "test")))


if __name__ == "__main__":
    main()
