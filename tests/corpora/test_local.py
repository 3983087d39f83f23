"""Sets that are written by hand, or by a recipe's local/data.sh."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from sedsep import corpora
from sedsep.cli.main import main
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.prepared import Corpus, save_sets, tables_digest
from sedsep.errors import UserError
from sedsep.labels.frames import encode

from ..own_data import HEADER, record, write_events

SOFT_HEADER = HEADER.replace("\n", "\tconfidence\n")
SIDES = ("train", "validation", "test")


def write(folder, **tables):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in tables.items():
        (folder / ("set.json" if name == "info" else f"{name}.tsv")).write_text(text)
    return folder


def files(folder):
    return {path: path.read_bytes() for path in folder.glob("*/*.*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    """A set of one recording of 5 s, without labels yet."""
    record(tmp_path / "audio/a.wav", 5, rate=8000)
    return write(tmp_path / "my train", clips="path\n../audio/a.wav\n")


@pytest.fixture
def recipe(tmp_path, repository):
    folder = tmp_path / "recipe"
    shutil.copytree(repository / "egs/TEMPLATE/conf", folder / "conf")
    configure(folder)
    return folder


def configure(recipe, more=""):
    keys = "tasks: [detection]\nsample_rate: 16000\nclip_seconds: 2\n"
    (recipe / "conf/recipe.yaml").write_text(keys + more)


def write_corpus(data, audio, sides=SIDES):
    for side in sides:
        path = record(audio / f"{side}.wav", 4)
        write(data / side, clips=f"path\n{path}\n")
        write_events(data / side / "events.tsv", [(path.name, 1, 3, "dog")])


def prepare(recipe, *options):
    return main(["prepare", "--recipe-dir", str(recipe), *options])


def test_a_set_loads_by_itself_and_is_cut_into_clips(folder, tmp_path):
    write_events(folder / "events.tsv", [("a.wav", 1.5, 2.5, "dog")])
    loaded = DataSet.load(folder, clip_seconds=2)
    assert (loaded.info.kind, loaded.info.uses) == ("strong", ("train",))
    assert loaded.clips[["start", "duration"]].to_numpy().tolist() == [[0, 2], [2, 2], [4, 1]]
    assert all((tmp_path / "audio/a.wav").samefile(path) for path in loaded.clips["path"])
    assert loaded.events.to_numpy().tolist() == [
        ["a.wav@0", 1.5, 2, "dog"],
        ["a.wav@2", 0, 0.5, "dog"],
    ]
    assert list(DataSet.load(folder).clips["duration"]) == [5]


@pytest.mark.parametrize(
    "clips",
    [
        "../audio/a.wav\n",
        "filename\n../audio/a.wav\n\n",
        "\ufeffFilename,Path\r\na.wav,../audio/a.wav\r\n",
        "filename\tpath\tstart\tduration\na\t../audio/a.wav\t0\t\n",
    ],
)
def test_the_list_of_clips_may_be_written_in_several_ways(folder, clips):
    loaded = DataSet.load(write(folder, clips=clips, events=f"{HEADER}a.wav\t1\t2\tdog\n"))
    assert loaded.clips[["start", "duration"]].to_numpy().tolist() == [[0, 5]]
    assert list(loaded.events["filename"]) == list(loaded.clips["filename"])


def test_soft_labels_are_targets_in_training_and_thresholded_for_scoring(folder, tmp_path):
    values = [0.2, 0.5, 0.9, 0.4, 0.7]
    rows = "".join(f"a\t{n}\t{n + 1}\tdog\t{value}\n" for n, value in enumerate(values))
    write(folder, clips="filename\tpath\na\t../audio/a.wav\n", events=SOFT_HEADER + rows)
    loaded = DataSet.load(folder, clip_seconds=4)
    assert loaded.events.to_numpy().tolist() == [["a@0", 1, 3, "dog"], ["a@4", 0, 1, "dog"]]
    targets = encode(loaded.training_events, ["a@0", "a@4"], ["cat", "dog"], 8, 0.5, False)
    assert targets[..., 1].ravel() == pytest.approx(np.repeat([*values, 0, 0, 0], 2))
    assert not targets[..., 0].any()

    save_sets([loaded], tmp_path / "data")
    assert tables_digest(DataSet.load(tmp_path / "data" / folder.name)) == tables_digest(loaded)
    write(folder, events=SOFT_HEADER + rows.replace("0.2", "0.1"))
    assert tables_digest(DataSet.load(folder, clip_seconds=4)) != tables_digest(loaded)


@pytest.mark.parametrize("events", [HEADER, f"{SOFT_HEADER}a.wav\t1\t2\tdog\t0.1\n"])
def test_a_set_may_have_no_true_event(folder, events):
    loaded = DataSet.load(write(folder, events=events), clip_seconds=2)
    assert (loaded.info.kind, len(loaded.clips), len(loaded.events)) == ("strong", 3, 0)


def test_moving_the_audio_changes_no_digest(tmp_path):
    digests = set()
    for place in ("here", "some/where else"):
        paths = [record(tmp_path / place / site / "a.wav", 1, rate=8000) for site in "xy"]
        folder = write(tmp_path / "train", clips="".join(f"{path}\n" for path in paths))
        loaded = DataSet.load(write(folder, events=f"{HEADER}{paths[1]}\t0\t1\tdog\n"))
        assert list(loaded.events["filename"]) == ["y/a.wav"]
        digests.add(tables_digest(loaded))
    assert len(digests) == 1


def test_a_separation_set_needs_only_its_stems(tmp_path):
    for name, seconds in (("x", 3), ("y", 4)):
        record(tmp_path / f"dev/{name}.wav", seconds, rate=8000)
    folder = write(tmp_path / "dev", stems="filename\tpath\nmix\tx.wav\nmix\ty.wav\n")
    loaded = DataSet.load(folder, clip_seconds=2)
    assert (loaded.info.kind, loaded.info.family) == ("separation", "dry")
    assert list(loaded.clips["start"]) == [0, 2]
    assert list(loaded.stems["filename"]) == ["mix@0", "mix@0", "mix@2", "mix@2"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"clips": "path\n../audio/a.wav\nb.wav\n"}, r"clips\.tsv:3: .*b\.wav.*relative path"),
        ({"clips": "path\n../audio/a.wav\n../audio/a.wav\n"}, r"clips\.tsv:3: .* listed twice"),
        ({"clips": "path\tstrat\n../audio/a.wav\t1\n"}, "unknown column 'strat'"),
        ({"clips": "path\tstart\n../audio/a.wav\t7\n"}, r"clips\.tsv:2: start 7 is after"),
        ({"events": f"{HEADER}b.wav\t1\t2\tdog\n"}, r"names b\.wav, which clips\.tsv does not"),
        ({"events": f"{HEADER}a.wav\t1000\t2000\tdog\n"}, "starts after the end"),
        ({"events": f"{SOFT_HEADER}a.wav\t1\t2\tdog\t80\n"}, "from 0 to 1"),
        ({"events": "filename\tevent_label\na.wav\tdog\n"}, "needs the columns .*onset"),
        ({"labels": f"{HEADER}a.wav\t1\t2\tdog\n"}, r"labels\.tsv: is not one of a set's"),
        ({"tags": "filename\tevent_label\na.wav\tdog\n"}, "do not say which 2 s"),
        ({"info": '{"uses": ["train",]}'}, r"set\.json:1: not valid JSON"),
        ({"info": '{"use": "test"}'}, "unknown key 'use'"),
        ({"info": '{"kind": "strong"}'}, r"needs events\.tsv"),
        ({"info": '{"uses": ["train", "test"]}'}, "cannot be held out too"),
    ],
)
def test_a_mistake_is_named(folder, tables, message):
    with pytest.raises(UserError, match=message):
        DataSet.load(write(folder, **tables), clip_seconds=2)


def test_a_hand_written_corpus_is_used_and_left_as_it_is(recipe, tmp_path, capsys):
    write_corpus(recipe / "data", tmp_path / "audio")
    before = files(recipe / "data")
    assert main(["obtain", "--recipe-dir", str(recipe)]) == prepare(recipe) == 0
    corpus = Corpus.read(recipe / "data")
    assert (corpus.origin, corpus.classes, set(corpus.sets)) == ("local", ("dog",), set(SIDES))
    assert len(DataSet.load(recipe / "data/test").clips) == 2
    assert prepare(recipe, "--corpus", "mini") == 1
    assert "holds a hand-written corpus" in capsys.readouterr().err
    assert files(recipe / "data") == before


def test_a_set_that_is_edited_after_stage_1_has_to_be_checked_again(recipe, tmp_path, capsys):
    write_corpus(recipe / "data", tmp_path / "audio")
    stage_2 = ["run", "--recipe-dir", str(recipe), "--stage=2", "--stop-stage=2"]
    assert prepare(recipe) == main(stage_2) == 0
    shutil.copy(recipe / "data/train/clips.tsv", recipe / "data/test")
    assert main(stage_2) == 1
    assert "test has changed since stage 1" in capsys.readouterr().err


def test_the_script_is_run_and_its_sets_are_checked(recipe, tmp_path, caplog):
    write_corpus(recipe / "official", tmp_path / "audio")
    (recipe / "local").mkdir()
    (recipe / "local/data.sh").write_text('cp -r official/. "$1"\n')
    data = tmp_path / "work dir/data"
    assert prepare(recipe, f"--workdir={data.parent}") == 0
    assert set(Corpus.read(data).sets) == set(SIDES)

    shutil.copy(tmp_path / "audio/train.wav", tmp_path / "audio/test.wav")
    assert prepare(recipe, f"--workdir={data.parent}") == 1
    assert "The same audio is in two splits" in caplog.text
    assert Corpus.read(data) is None


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 3", "failed with status 3"),
        ("true", "holds no set"),
        ('cp -r official/train "$1/fold1"', "does not say what the set is for"),
        ('cp -r official/test "$1"', "No training set"),
        ('cp -r official/. "$1" && rm "$1/test/clips.tsv"', "test: has no clips.tsv"),
    ],
)
def test_a_faulty_script_stops_stage_1(recipe, tmp_path, capsys, caplog, script, message):
    write_corpus(recipe / "official", tmp_path / "audio")
    (recipe / "local").mkdir()
    (recipe / "local/data.sh").write_text(script)
    assert prepare(recipe) == 1
    assert message in capsys.readouterr().err + caplog.text


@pytest.fixture
def prepared(recipe, tmp_path):
    """The data/ of a recipe whose sets sedsep wrote from the user's recordings."""
    names = [record(tmp_path / f"own/{name}.wav", 2).name for name in "abc"]
    write_events(tmp_path / "labels.tsv", [(name, 0.5, 1, "cat") for name in names])
    configure(recipe, "recordings: {audio: ../own, labels: ../labels.tsv}\n")
    assert prepare(recipe) == 0
    return recipe / "data"


@pytest.mark.parametrize("has_record", [True, False], ids=["current", "version 0.2"])
def test_a_hand_written_set_joins_a_prepared_corpus(prepared, tmp_path, has_record):
    if not has_record:
        (prepared / ".generated.json").unlink()
    write_corpus(prepared, tmp_path / "audio", ["field_test"])
    for _ in range(2):
        assert prepare(prepared.parent) == 0
        corpus = Corpus.read(prepared)
        assert (corpus.origin, corpus.classes) == ("recordings", ("cat", "dog"))
        assert set(corpus.sets) == {*SIDES, "field_test"}


def test_an_edited_set_is_not_overwritten(prepared, caplog):
    events = prepared / "test/events.tsv"
    events.write_text(events.read_text().replace("0.5", "0.25"))
    assert prepare(prepared.parent) == 1
    assert "test: was written or edited by hand" in caplog.text
    assert list(pd.read_csv(events, sep="\t")["onset"]) == [0.25]
    shutil.rmtree(events.parent)
    assert prepare(prepared.parent) == 0


def test_hand_written_sets_replace_an_earlier_corpus(prepared, tmp_path):
    write_corpus(prepared, tmp_path / "audio", ["my_train", "my_dev", "test"])
    (prepared / "my_dev/set.json").write_text(json.dumps({"uses": "tuning"}))
    assert prepare(prepared.parent) == 0
    assert set(Corpus.read(prepared).sets) == {"my_train", "my_dev", "test"}
    assert not (prepared / "train").exists()
    assert list(DataSet.load(prepared / "test").origins["recording"].unique()) == ["test.wav"]


PROVIDER = """
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.provider import Contents, CorpusProvider

class Provider(CorpusProvider):
    def prepare(self, frame_seconds, report):
        folders = sorted(self.locate("barks").path.iterdir())
        return Contents("Barks", ["dog"], [DataSet.load(folder, 2) for folder in folders])
"""


def test_a_built_in_corpus_is_one_package(recipe, tmp_path, monkeypatch):
    (tmp_path / "packages/barks").mkdir(parents=True)
    (tmp_path / "packages/barks/provider.py").write_text(PROVIDER)
    monkeypatch.setattr(corpora, "__path__", [*corpora.__path__, str(tmp_path / "packages")])
    write_corpus(tmp_path / "barks", tmp_path / "audio")
    monkeypatch.setenv("BARKS", str(tmp_path / "barks"))
    configure(recipe, "corpus: barks\n")
    assert prepare(recipe) == 0
    assert Corpus.read(recipe / "data").name == "Barks"
