import pytest

from sedsep.cli.main import main
from sedsep.corpora.own.config import RecordingsConfig
from sedsep.corpora.own.sets import OwnCorpus
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError

from ...own_data import record, write_events


def read(tmp_path, stretches):
    (tmp_path / "parts.csv").write_text("filename,onset,offset\n" + stretches)
    config = RecordingsConfig(audio="audio", labels="labels.tsv", labelled="parts.csv")
    corpus = OwnCorpus(config.below(tmp_path), ValidationReport())
    return {each.name: each for each in corpus.sets(1.0, 0.064, 0)}, corpus.report


def test_only_labelled_stretches_count_as_labelled(tmp_path):
    for name in ("train/a", "train/empty", "val/b", "test/c"):
        record(tmp_path / "audio" / f"{name}.wav", 6)
    rows = [("a", 0.2, 0.4), ("a", 1.75, 2.25), ("a", 5.25, 5.5), ("b", 1, 2), ("c", 2.5, 3)]
    write_events(tmp_path / "labels.tsv", [(*row, "dog") for row in rows])
    sets, report = read(tmp_path, "a,2,3\na,2.5,4\na,5,\nempty,0,1\nc,2,3\n")
    starts = {name: list(each.clips["start"]) for name, each in sets.items()}
    assert starts == {
        "train": [2, 3, 5, 0],
        "validation": [0, 1, 2, 3, 4, 5],
        "test": [2],
        "unlabelled_train": [0, 1, 4, 1, 2, 3, 4, 5],
    }
    events = sets["train"].events.merge(sets["train"].clips)
    assert list(events["start"] + events["onset"]) == [2, 5.25]
    assert list(events["start"] + events["offset"]) == [2.25, 5.5]
    assert not report.errors and any("Left out 1 events" in w for w in report.warnings)


def test_one_short_stretch_of_a_long_recording_fills_every_split(tmp_path):
    record(tmp_path / "audio" / "a.wav", 70, 8000)
    write_events(tmp_path / "labels.tsv", [("a", t, t + 0.5, "dog") for t in range(61, 68)])
    sets, report = read(tmp_path, "a,61,68\n")
    assert [len(each.clips) for each in sets.values()] == [5, 1, 1] and not report.errors


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,0,1", "no usable recording 'b'"),
        ("a,1,0.5", "onset before"),
        ("a,0,9", "within the 2 s"),
    ],
)
def test_a_faulty_stretch_is_named(tmp_path, row, cause):
    record(tmp_path / "audio" / "a.wav", 2)
    write_events(tmp_path / "labels.tsv", [("a", 0, 1, "dog")])
    with pytest.raises(UserError, match=f"parts.csv:2: .*{cause}"):
        read(tmp_path, row)


def test_an_edited_table_stops_the_later_stages(tmp_path, capsys):
    for name in "abc":
        record(tmp_path / "audio" / f"{name}.wav", 2)
    write_events(tmp_path / "labels.tsv", [(f"{name}.wav", 0.2, 0.8, "owl") for name in "abc"])
    (parts := tmp_path / "parts.csv").write_text("filename,onset,offset\na,0,1\n")
    recipe = str(tmp_path / "recipe")
    inputs = [f"--audio={tmp_path}/audio", f"--labels={tmp_path}/labels.tsv", f"--labelled={parts}"]
    assert not main(["new-recipe", recipe, *inputs])
    assert not main(["prepare", "--recipe-dir", recipe])
    parts.write_text("filename,onset,offset\na,0,2\n")
    assert main(["mix", "--recipe-dir", recipe]) == 1
    assert "parts.csv has changed since stage 1" in capsys.readouterr().err
