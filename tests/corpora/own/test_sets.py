import shutil

import pytest
import soundfile

from sedsep.corpora.own.config import RecordingsConfig
from sedsep.corpora.own.sets import OwnCorpus
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError

from ...own_data import HEADER, record, write_events


@pytest.fixture
def read(tmp_path):
    def read(**keys):
        report = ValidationReport()
        config = RecordingsConfig(**({"audio": "audio", "labels": "labels"} | keys))
        sets = OwnCorpus(config.below(tmp_path), report).sets(1.0, 0.064, 0)
        return {each.name: each for each in sets}, report

    return read


def sides(sets, key):
    """For each key of a path, the sets that it is in."""
    found = {}
    for name, each in sets.items():
        for path in each.clips["path"]:
            found.setdefault(key(path), set()).add(name)
    return found


def file_name(path):
    return path.rpartition("/")[2]


def test_each_kind_of_label_goes_to_its_set(tmp_path, read):
    for name in "abcdefg":
        record(tmp_path / "audio" / f"{name}.wav", 1 if name == "f" else 3)
    for name in "ab":
        (tmp_path / "labels").mkdir(exist_ok=True)
        (tmp_path / "labels" / f"{name}.txt").write_text("0.5\t1.5\tdog\n")
    (tmp_path / "labels" / "c.txt").write_text("")
    (tmp_path / "labels" / "d.tsv").write_text(HEADER)
    (tmp_path / "weak.csv").write_text("filename,event_labels\nf.wav,cat\ng.wav,cat\na.wav,cat\n")
    sets, report = read(labels=["labels", "weak.csv"])
    found = sides(sets, file_name)
    assert all(len(names) == 1 for names in found.values())
    assert set().union(*(found[f"{n}.wav"] for n in "abcd")) == {"train", "validation", "test"}
    assert found["e.wav"] == found["g.wav"] == {"unlabelled_train"}
    assert sets["weak_train"].tags.to_numpy().tolist() == [["f.wav", "cat"]]
    assert not report.fatal and "raise clip_seconds to 3" in report.repaired[0]


def test_a_site_stays_on_one_side_with_its_unlabelled_audio(tmp_path, read):
    names = [f"site{site}/{take}.wav" for site in range(4) for take in range(3)]
    for name in names:
        record(tmp_path / "audio" / name, 2)
    write_events(tmp_path / "labels", [(n, 0, 1, "dog") for n in names if "2.wav" not in n])
    sets, report = read(split_by="site")
    assert sorted(map(sorted, sides(sets, lambda path: path.split("/")[-2]).values())) == [
        ["test"],
        ["train", "unlabelled_train"],
        ["train", "unlabelled_train"],
        ["validation"],
    ]
    assert not report.errors


def test_one_recording_is_split_in_time_and_cannot_be_by_site(tmp_path, read):
    record(tmp_path / "audio" / "a.wav", 14)
    write_events(tmp_path / "labels", [("a.wav", t, t + 0.5, "dog") for t in range(14)])
    sets, report = read()
    starts = {name: list(each.clips["start"]) for name, each in sets.items()}
    assert sorted(start for each in starts.values() for start in each) == list(range(14))
    assert [len(each) for each in starts.values()] == [10, 2, 2]
    assert not report.errors
    assert "needs 3 sites" in read(split_by="site")[1].fatal[0]


def test_copies_stay_together_in_any_container(tmp_path, read):
    names = [f"{index}.wav" for index in range(4)]
    for name in names:
        samples, rate = soundfile.read(record(tmp_path / "audio" / name, 1), dtype="int16")
        soundfile.write(tmp_path / "audio" / f"copy{name[0]}.flac", samples, rate)
    names += [f"copy{index}.flac" for index in range(4)]
    write_events(tmp_path / "labels", [(name, 0, 1, "dog") for name in names])
    sets, report = read()
    assert all(len(each) == 1 for each in sides(sets, lambda p: p.split(".")[-2][-1]).values())
    assert not report.errors and len(report.warnings) == 4


def test_moving_the_audio_leaves_the_splits_alone(tmp_path, read):
    names = [record(tmp_path / "audio" / f"{index}.wav", 1).name for index in range(12)]
    write_events(tmp_path / "labels", [(name, 0, 1, "dog") for name in names])
    shutil.copytree(tmp_path / "audio", tmp_path / "moved")
    assert sides(read()[0], file_name) == sides(read(audio="moved")[0], file_name)


def test_every_bad_table_is_named(tmp_path, read):
    record(tmp_path / "audio" / "a.wav", 1)
    for name in "ab":
        write_events(tmp_path / "labels" / f"{name}.tsv", [("a.wav", 2, 1, "dog")])
    fatal = "\n".join(read()[1].fatal)
    assert "a.tsv:2" in fatal and "b.tsv:2" in fatal


def test_kaldi_segments_are_read_from_their_start(tmp_path, read):
    record(tmp_path / "wav" / "long one.wav", 9)
    (folder := tmp_path / "audio").mkdir()
    (folder / "wav.scp").write_text("\ufeffrec  wav/long one.wav\r\n\r\n")
    (folder / "segments").write_text("u1 rec 0.5 1.5\nu2\trec 4 5\nu3 rec 8 -1\n")
    write_events(tmp_path / "labels", [(f"u{i}", 0.25, 0.5, "dog") for i in (1, 2, 3)])
    sets, report = read()
    rows = [each.clips.merge(each.events).iloc[0] for each in sets.values()]
    assert sorted((r.start, r.duration, r.onset) for r in rows) == [
        (start, 1, 0.25) for start in (0.5, 4, 8)
    ]
    assert not report.errors


def test_labels_may_name_the_files_of_a_wav_scp(tmp_path, read):
    (tmp_path / "wav.scp").write_text(f"rec {record(tmp_path / 'a.wav', 1)}\n")
    write_events(tmp_path / "labels", [("a.wav", 0, 1, "dog")])
    assert list(read(audio="wav.scp")[0]["train"].events["filename"]) == ["rec"]


def test_a_command_in_wav_scp_is_refused_with_the_other_faults(tmp_path, read):
    (tmp_path / "wav.scp").write_text(f"a touch {tmp_path}/ran |\nb b.ark:12\nb b.wav\n")
    (tmp_path / "segments").write_text("u c 0 1\nv a 2 1\nw a 1,5 2\n")
    with pytest.raises(UserError, match=r"wav\.scp:1: a is a command") as error:
        read(audio="wav.scp")
    assert len(str(error.value).splitlines()) == 6
    assert not (tmp_path / "ran").exists()


def test_stems_are_cut_together_and_without_their_mixture(tmp_path, read):
    for take in range(4):
        for name in ("voice", "drums", "mixture"):
            record(tmp_path / "stems" / f"take{take}" / f"{name}.wav", 2)
    (tmp_path / "stems" / "take3" / "drums.wav").write_bytes(b"")
    sets, report = read(audio=None, labels=[], stems="stems")
    assert list(sets) == ["dry_train", "dry_validation", "dry_test"]
    for each in sets.values():
        assert list(each.clips["start"]) == [0, 1]
        assert list(each.stems["label"]) == ["drums", "voice"] * 2
    assert not report.fatal and "take3" in report.repaired[0]


def test_detections_beside_the_labels_are_not_taken_for_more_labels(tmp_path, read):
    (tmp_path / "labels").mkdir()
    for name in "abc":
        record(tmp_path / "audio" / f"{name}.wav", 3)
        (tmp_path / "labels" / f"{name}.txt").write_text("0.5\t1.5\tdog\n")
    (tmp_path / "labels" / "a.wav.txt").write_text("2\t2.5\tdog\n")
    (problem,) = read()[1].fatal
    assert "both label a.wav" in problem
