import pytest

from sedsep.corpora import fuss
from sedsep.errors import UserError


def test_sets_of_both_families(root, disk):
    for folder in ("ssdata", "ssdata_reverb"):
        for split in ("train", "validation", "eval"):
            disk.fuss(root / "fuss_dev" / folder, split, 4)
    sets = fuss.read_sets(root)
    assert [(each.name, each.info.family, each.info.uses) for each in sets] == [
        (f"fuss_{family}_{split}", family, (use,))
        for family in ("dry", "reverberant")
        for split, use in (("train", "train"), ("validation", "validation"), ("eval", "test"))
    ]
    assert list(sets[0].stems.groupby("filename").size()) == [1, 2, 3, 4]
    assert set(sets[0].stems.role) == {"other"}
    assert list(sets[0].clips.duration) == [0.5] * 4


def test_a_clip_needs_all_its_sources_but_not_its_mixture(root, disk):
    disk.fuss(root / "ssdata", "eval", 4)
    folder = root / "ssdata/eval"
    (folder / "example00000.wav").unlink()
    (folder / "example00001_sources/foreground0_sound.wav").unlink()
    disk.write(folder / "example00002_sources/background0_sound.wav", b"RIFF")
    (test,) = fuss.read_sets(root)
    assert list(test.clips.filename) == ["example00000.wav", "example00003.wav"]
    assert set(test.stems.filename) == set(test.clips.filename)
    assert list(test.left_out.problem) == ["missing", "unreadable"]


def test_a_list_saved_on_windows_reads_the_same(root, disk):
    disk.fuss(root / "ssdata", "train", 3)
    (before,), path = fuss.read_sets(root), root / "ssdata/train_example_list.txt"
    disk.write(path, "\ufeff" + path.read_text().replace("\n", "\t\r\n") + "\r\n")
    assert fuss.read_sets(root)[0].stems.equals(before.stems)


def test_errors_name_the_cause(root, disk):
    with pytest.raises(UserError, match=r"no usable FUSS audio.*example_list"):
        fuss.read_sets(root)
    disk.write(root / "ssdata/train_example_list.txt", "a.wav\tb.wav\nc.wav d.wav\n")
    with pytest.raises(UserError, match=r"list\.txt:2: .*tabs"):
        fuss.read_sets(root)
