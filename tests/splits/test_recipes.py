"""Splits as a recipe's user meets them: `new-recipe`, then stage 1."""

import base64
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import soundfile

from sedsep.cli.main import main
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.prepared import Corpus, soundbank_table
from sedsep.inference.pipeline import Pipeline
from sedsep.soundscapes.soundbank import read_soundbank

from ..own_data import record, write_events

OWN = ["--audio", "audio", "--labels", "labels.tsv", "--clip-seconds", "0.5"]


def add(names, seconds=0.5):
    for name in names:
        record(Path("audio", name), seconds)
    label()


def label(classes=("dog",), skip=()):
    names = sorted(path.relative_to("audio").as_posix() for path in Path("audio").rglob("*.*"))
    rows = [(name, 0.1, 0.3, classes[i % len(classes)]) for i, name in enumerate(names)]
    write_events(Path("labels.tsv"), [row for row in rows if row[0] not in skip])


def numbered(first, last, folder=""):
    return [f"{folder}{index}.wav" for index in range(first, last)]


def new(*arguments, recipe="recipe"):
    assert main(["new-recipe", recipe, *arguments]) == 0
    return prepare(recipe=recipe)


def prepare(*arguments, recipe="recipe", workdir=None):
    """The split of each clip, or of each sound of a soundbank."""
    data = Path(workdir or recipe, "data")
    assert main(["prepare", "--recipe-dir", recipe, "--workdir", str(data.parent), *arguments]) == 0
    corpus = Corpus.read(data)
    if corpus.soundbank:
        table = read_soundbank(soundbank_table(data, corpus.contents))
        names = table["path"].str.removeprefix(f"{corpus.soundbank}/")
        return dict(zip(names, table["split"], strict=True))
    sets = [DataSet.load(data / name) for name in corpus.sets]
    return {clip: s.name.rpartition("_")[2] for s in sets for clip in s.clips["filename"]}


def forget_records():
    """Leaves what version 0.2 left: the sets alone."""
    for path in Path().rglob("split_record.tsv"):
        path.unlink()


def convert(source, target, gain=0.5):
    samples, rate = soundfile.read(source)
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(target, gain * samples, rate)


@pytest.mark.parametrize("is_released", [False, True])
def test_a_recording_keeps_its_split_whatever_happens_to_the_corpus(is_released):
    add(numbered(0, 20))
    first = new(*OWN)
    if is_released:
        forget_records()
    add(numbered(20, 40))
    grown = prepare(workdir="elsewhere")
    assert grown.items() >= first.items()
    assert Counter(grown.values()) == {"train": 28, "validation": 6, "test": 6}

    held_out = [name for name, split in first.items() if split != "train"]
    trained = next(name for name, split in first.items() if split == "train")
    away, swapped, recoded, edited, unlabelled, _ = held_out
    Path("audio", away).rename("away.wav")
    for old, name in [(swapped, "spare"), (trained, swapped), ("spare", trained)]:
        Path("audio", old).rename(Path("audio", name))
    convert(Path("audio", recoded), "audio/recoded.ogg")
    Path("audio", recoded).unlink()
    shutil.move(record(Path("edits", edited), 0.45), Path("audio", edited))
    label(("cat", "dog", "owl"), skip=[unlabelled])
    expected = grown | {swapped: "train", trained: first[swapped], "recoded.ogg": first[recoded]}
    gone = (away, recoded, unlabelled)
    assert prepare(workdir="third") == {n: s for n, s in expected.items() if n not in gone}

    Path("away.wav").rename("audio/back.wav")
    label()
    last = prepare(workdir="third")
    assert (last["back.wav"], last[unlabelled]) == (first[away], first[unlabelled])


def test_another_seed_splits_anew_and_the_first_comes_back():
    add(numbered(0, 14))
    first = new(*OWN)
    settings = Path("recipe/conf/recipe.yaml")
    original = settings.read_text()
    settings.write_text(original + "seed: 1\n")
    assert prepare() != first
    settings.write_text(original)
    add(["more.wav"])
    assert prepare().items() >= first.items()


@pytest.mark.parametrize("is_released", [False, True])
def test_a_recording_that_was_split_in_time_stays_so(is_released):
    add(["long.wav"], 7)
    first = new(*OWN)
    if is_released:
        forget_records()
    add(numbered(0, 5))
    assert len(set(first.values())) == 3 and prepare().items() >= first.items()


def test_a_copy_that_was_held_out_is_dropped_and_training_is_unchanged():
    add(numbered(0, 14))
    first = new(*OWN)
    forget_records()
    by_split = {split: name for name, split in first.items()}
    convert(Path("audio", by_split["train"]), Path("audio", by_split.pop("test")))
    second = prepare()
    assert len(second) == 13 and second.items() <= first.items()
    assert prepare() == second


@pytest.mark.parametrize("is_released", [False, True])
def test_a_sound_of_a_soundbank_keeps_its_split(is_released):
    for name in numbered(0, 7, "bank/dog/"):
        record(Path(name), 0.2)
    first = new("--soundbank", "bank")
    if is_released:
        forget_records()
    for name in numbered(7, 20, "bank/dog/") + numbered(0, 3, "bank/cat/"):
        record(Path(name), 0.2)
    grown = prepare(workdir="elsewhere")
    assert grown.items() >= first.items()
    assert {grown[name] for name in numbered(0, 3, "cat/")} == {"train", "validation", "eval"}
    Path("bank/dog").rename("bank/hound")
    assert prepare() == {name.replace("dog", "hound"): split for name, split in grown.items()}


@pytest.mark.parametrize("link", ["sum", "mixture", "name"])
def test_stems_go_where_their_recording_goes(link):
    add(numbered(0, 14))
    folders = {index: f"{index}" if link == "name" else f"take{9 - index}" for index in range(4)}
    for index, folder in folders.items():
        stems = [record(Path("stems", folder, name), 0.5) for name in ("a.wav", "b.wav")]
        if link == "sum":
            samples = sum(soundfile.read(path)[0] for path in stems)
            soundfile.write(f"audio/{index}.wav", 0.7 * samples, 16000)
        if link == "mixture":
            convert(f"audio/{index}.wav", f"stems/{folder}/mixture.flac")
    found = new(*OWN, "--stems", "stems")
    assert all(found[folder] == found[f"{index}.wav"] for index, folder in folders.items())
    assert {found[folder] for folder in folders.values()} == {"train", "validation", "test"}


@pytest.mark.parametrize("options", [[], ["--split-by", "site"]])
@pytest.mark.parametrize(
    "folders", [("train", "validation", "test"), ("a/Training", "a/val_set", "b/eval")]
)
def test_folders_named_after_splits_are_those_splits(folders, options):
    expected = {
        f"{folder}/{split}{index}.wav": split
        for folder, split in zip(folders, ("train", "validation", "test"), strict=True)
        for index in range(2)
    }
    add(expected)
    convert(f"audio/{folders[2]}/test0.wav", f"audio/{folders[0]}/leak.flac")
    label()
    assert new(*OWN, *options) == expected


@pytest.mark.parametrize(("rest", "test"), [("train/", "test/"), ("dev/", "eval/")])
def test_validation_is_taken_from_training_if_it_has_no_folder(rest, test):
    add(numbered(0, 7, rest) + numbered(7, 9, test))
    found = Counter((name.partition("/")[0] + "/", split) for name, split in new(*OWN).items())
    assert found == {(rest, "train"): 6, (rest, "validation"): 1, (test, "test"): 2}


def test_stems_are_dealt_when_only_the_recordings_have_split_folders():
    add(["train/0.wav", "val/1.wav", "test/2.wav"])
    for take in "xyz":
        for stem in "ab":
            record(Path("stems", take, f"{stem}.wav"), 0.5)
    found = new(*OWN, "--stems", "stems")
    assert {found[take] for take in "xyz"} == {"train", "validation", "test"}


def test_backgrounds_are_dealt_when_a_table_lists_only_events():
    for name in numbered(0, 3, "bank/dog/") + numbered(3, 6, "bank/background/"):
        record(Path(name), 0.2)
    Path("splits.csv").write_text("filename,split\n0,test\n1,train\n2,validation\n")
    found = new("--soundbank", "bank", "--splits", "splits.csv")
    assert [found[name] for name in numbered(0, 3, "dog/")] == ["eval", "train", "validation"]
    assert len({found[name] for name in numbered(3, 6, "background/")}) == 3


def test_a_folder_of_trains_is_not_a_split():
    add([*numbered(0, 12, "train/"), "tram/0.wav"])
    found = new(*OWN)
    assert {found[name] for name in numbered(0, 12, "train/")} == {"train", "validation", "test"}


def test_a_table_gives_the_splits_and_the_groups_reach_the_sets():
    add(numbered(0, 6), 1)
    rows = ["0;Train;a", "1.wav;train;a", "2.wav;val;b", "3.wav;test;c", "4.wav;none;d"]
    Path("splits.csv").write_text("\ufeffFilename;Split;Group\r\n" + "\r\n".join(rows))
    found = new(*OWN, "--splits", "splits.csv")
    assert {name[0]: split for name, split in found.items()} == {
        "0": "train",
        "1": "train",
        "2": "validation",
        "3": "test",
    }
    assert DataSet.load(Path("recipe/data/test")).origins.to_numpy().tolist() == [
        ["3.wav@0", "3.wav", 0, "c"],
        ["3.wav@0.5", "3.wav", 0.5, "c"],
    ]


@pytest.mark.parametrize("data", [OWN, ["--soundbank", "audio"]])
def test_a_group_stays_in_one_split(data):
    add(names := numbered(0, 21, "dog/"))
    groups = pd.DataFrame({"filename": names, "group": [index % 7 for index in range(21)]})
    groups.to_csv("groups.tsv", sep="\t", index=False)
    splits = groups["filename"].map(new(*data, "--splits", "groups.tsv")).groupby(groups["group"])
    assert set(splits.nunique()) == {1} and sorted(splits.first().value_counts()) == [1, 1, 5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("filename,fold\n0.wav,1\n", "splits.csv: needs a header with"),
        ("filename,split\n0.wav,train\n1.wav,tset\n", "splits.csv:3: 'tset' is not a split"),
        ("filename,split\n0.wav,train\n0,test\n", "splits.csv:3: an earlier row gives"),
        ("filename,split\n,train\n0.wav,test\n", "splits.csv:2: this row has no filename"),
        ("filename,group\nx.wav,1\n", "names none of the audio files"),
    ],
)
def test_a_faulty_table_is_refused_at_once(text, cause, capsys):
    add(numbered(0, 2))
    Path("splits.csv").write_text(text)
    assert main(["new-recipe", "recipe", *OWN, "--splits", "splits.csv"]) == 1
    assert cause in capsys.readouterr().err and not Path("recipe").exists()


TRIAL = "training.min_steps=0 training.max_steps=1 training.validations=1 batch.strong=2"


def train(recipe, output, *arguments, valid="validation"):
    """Trains for one step by hand, and returns the exit status."""
    words = ["--config", f"{recipe}/conf/detector/quick.yaml", "--detector-args", TRIAL]
    words += ["--train", f"{recipe}/data/train", "--valid", f"{recipe}/data/{valid}"]
    return main(["train-detector", *words, "--output", output, "--ngpu", "0", *arguments])


@pytest.mark.parametrize("is_released", [False, True])
def test_a_new_recipe_keeps_the_split_of_the_model_that_it_starts_from(is_released):
    add(numbered(0, 14, "private_"))
    first = new(*OWN)
    assert train("recipe", "trained") == 0
    model = Path("trained/model.safetensors")
    pipeline = Pipeline.load(model)
    assert len(pipeline.description.split_record) == 14 * 60
    assert b"private" not in model.read_bytes() + base64.b64decode(
        pipeline.description.split_record
    )
    if is_released:
        forget_records()
        pipeline.description = pipeline.description.model_copy(update={"split_record": ""})
        pipeline.save(model := Path("recipe/exp/models/detector.safetensors"))
    add(numbered(0, 7))
    rows = [(f"{path.name}.flac", 0.1, 0.3, "dog") for path in Path("audio").iterdir()]
    for name, *_ in rows:
        convert(Path("audio", name.removesuffix(".flac")), Path("copies", name))
    write_events(Path("labels.tsv"), rows)
    second = new(*OWN, "--audio", "copies", "--start-from", str(model), recipe="second")
    assert {name: second[f"{name}.flac"] for name in first} == first


def test_what_a_start_model_or_its_own_start_has_learnt_is_not_scored(capsys):
    add(numbered(0, 20))
    first = new(*OWN)
    assert train("recipe", "parent") == 0
    Path("audio").rename("kept")
    add(numbered(50, 53))
    new(*OWN, recipe="unrelated")
    assert train("unrelated", "child", "--start-from", "parent/model.safetensors") == 0

    shutil.rmtree("audio")
    Path("kept").rename("audio")
    add(numbered(20, 40))
    other, order = new(*OWN, recipe="other"), ["train", "validation", "test"]
    learnt = {name for name in first if order.index(first[name]) < order.index(other[name])}
    start = ["--start-from", "child/model.safetensors"]
    assert learnt and train("other", "refused", *start) == 1
    assert main(["mix", "--recipe-dir", "other"]) == 0
    assert main(["train-detector", "--recipe-dir", "other", *start]) == 1
    assert capsys.readouterr().err.count("has learnt from audio that is held out") == 2
    clean = prepare(*start, recipe="other")
    assert clean == {name: split for name, split in other.items() if name not in learnt}
    assert train("other", "accepted", *start) == 0
