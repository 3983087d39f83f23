import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

from sedsep.corpora import desed
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.desed.soundbank import training_sounds
from sedsep.errors import UserError

RECORDED = {
    "train/weak.tsv": "train/weak",
    "train/unlabel_in_domain.tsv": "train/unlabel_in_domain",
    "validation/validation.tsv": "validation/validation",
    "eval/public.tsv": "eval/public",
}
HEADER = "filename\tonset\toffset\tevent_label\n"
TRAIN21 = "train/synthetic21_train"


def read(root, **options):
    return {each.name: each for each in desed.read_sets(root, **options)}


@pytest.fixture
def published(root, shared_data):
    """Copies a published table into the root, and returns its clips' names."""

    def copy(table):
        (root / "metadata" / table).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(shared_data / "desed-metadata" / table, root / "metadata" / table)
        return list(pd.read_csv(root / "metadata" / table, sep="\t").filename.unique())

    return copy


def test_published_tables_give_the_published_counts(root, disk, published):
    for table, folder in RECORDED.items():
        disk.audio(root / "audio" / folder, published(table))
    sets = read(root)
    assert {name: (len(s.clips), s.expected, s.info.uses) for name, s in sets.items()} == {
        "weak": (1420, 1420, ("train",)),
        "weak_validation": (158, 158, ("validation",)),
        "unlabelled": (14412, 14412, ("train",)),
        "validation": (1168, 1168, ("tuning", "test")),
        "public_eval": (692, 692, ("test",)),
    }
    validation, public = sets["validation"].events, sets["public_eval"].events
    assert (len(validation), validation.filename.nunique()) == (4236, 1168 - 15)
    assert (len(public), public.offset.max()) == (2765, 11.0)
    assert tuple(sorted(set(sets["weak"].tags.event_label))) == desed.CLASSES
    assert not set(sets["weak"].tags.filename) & set(sets["weak_validation"].tags.filename)


@pytest.mark.parametrize("folder", ["validation", "validation/validation_16k", "validation_16k"])
def test_vanished_clips_are_left_out_with_their_labels(root, disk, published, folder):
    names = published("validation/validation.tsv")
    disk.audio(root / "audio" / folder, names[17:])
    validation = read(root)["validation"]
    assert (len(validation.clips), validation.expected) == (1151, 1168)
    assert list(validation.left_out.filename) == names[:17]
    assert set(validation.left_out.problem) == {"missing"}
    assert set(validation.events.filename) <= set(names[17:])


def test_sets_from_youtube_may_be_absent(root, disk, published, tmp_path):
    published("train/weak.tsv")
    disk.soundscapes(root, TRAIN21, 5)
    read(root)["weak"].save(tmp_path / "data")
    weak = DataSet.load(tmp_path / "data" / "weak")
    assert (len(weak.clips), len(weak.tags), weak.expected) == (0, 0, 1420)


def test_held_out_clips_do_not_depend_on_what_is_missing(root, disk, published):
    names = published("train/weak.tsv")
    disk.audio(root / "audio/train/weak", names[::2])
    half = read(root)["weak_validation"]
    disk.audio(root / "audio/train/weak", names[1::2])
    whole = read(root)["weak_validation"]
    assert {*half.clips.filename, *half.left_out.filename} == set(whole.clips.filename)


def test_damaged_audio_is_unreadable_unless_there_is_a_sound_copy(root, disk):
    folder, whole = root / "audio/train/unlabel_in_domain", disk.sound.read_bytes()
    piped = whole[:40] + b"\xff\xff\xff\xff" + whole[44:]
    files = {"cut": whole[:999], "empty": b"", "page": b"<html>", "cached": b"", "piped": piped}
    for name, contents in files.items():
        disk.write(folder / f"{name}.wav", contents)
    soundfile.write(folder / "silent.wav", np.zeros(0), 8000)
    soundfile.write(folder / "six.wav", np.zeros((441, 6)), 44100)
    disk.audio(folder.with_name(f"{folder.name}_16k"), ["cached.wav", "six.wav", "._six.wav"])
    unlabelled = read(root)["unlabelled"]
    durations = dict(zip(unlabelled.clips.filename, unlabelled.clips.duration, strict=True))
    assert durations == {"cached.wav": 0.5, "piped.wav": 0.5, "six.wav": 0.01}
    assert list(unlabelled.left_out.filename) == ["cut.wav", "empty.wav", "page.wav", "silent.wav"]
    assert set(unlabelled.left_out.problem) == {"unreadable"}


def test_stems_have_roles_and_classes(root, disk, caplog):
    folder = disk.soundscapes(root / "dcase_synth", TRAIN21, 4, stems=2)
    disk.soundscapes(root / "dcase_synth", "validation/synthetic21_validation", 2)
    disk.audio(folder / "0_events", ["foreground1_Door.wav"])
    disk.write(folder / "1_events/background0_sins.wav", b"")
    sets = read(root)
    assert len(sets["synthetic_train"].clips) == 4
    assert sets["synthetic_train"].stems[["filename", "role", "label"]].to_numpy().tolist() == [
        ["0.wav", "background", "sins"],
        ["0.wav", "foreground", "Kettle"],
        ["0.wav", "other", ""],
    ]
    assert "1_events/background0_sins.wav" in caplog.text
    assert sets["synthetic_validation"].stems is None


def test_choice_of_synthetic_set(root, disk, caplog):
    disk.soundscapes(root, "train/synthetic20", 10, stems=10)
    sets = read(root, synthetic=2021)
    assert "using that of 2020" in caplog.text
    train, validation = sets["synthetic_train"], sets["synthetic_validation"]
    assert (len(train.clips), len(validation.clips), len(validation.stems)) == (8, 2, 4)
    assert not set(train.stems.filename) & set(validation.clips.filename)
    assert validation.info.uses == ("validation", "test")
    disk.soundscapes(root, TRAIN21, 3)
    disk.soundscapes(root, "validation/synthetic21_validation", 1)
    years = (None, 2021, 2020)
    assert [read(root, synthetic=year)["synthetic_train"].expected for year in years] == [3, 3, 8]


def test_strong_real_is_opt_in_and_shares_no_clip_with_validation(root, disk):
    disk.write(root / "metadata/validation/validation.tsv", f"{HEADER}a.wav\t\t\t\n")
    rows = "a.wav\t0\t1\tDog\nb.wav\t0\t1\tCat\n"
    disk.write(root / "metadata/train/audioset_strong.tsv", HEADER + rows)
    disk.audio(root / "audio/train/strong_label_real", ["a.wav", "b.wav"])
    assert read(root)["strong_real"].info.uses == ()
    real = read(root, strong_real=True)["strong_real"]
    assert real.info.uses == ("train",)
    assert list(real.clips.filename) == list(real.events.filename) == ["b.wav"]


def test_a_root_with_nothing_usable_says_what_was_looked_for(root, disk):
    with pytest.raises(UserError, match=r"metadata/train/weak\.tsv, audio/train/weak/"):
        read(root)
    disk.write(root / "metadata/train/weak.tsv", f"{HEADER}a.wav\t0\t1\tDog\n")
    with pytest.raises(UserError, match="expected weak labels"):
        read(root)


def test_jams_are_rendered_once_and_labelled_by_the_rules(root, disk):
    folder, bank = root / "audio/train/synthetic20_train/soundscapes", "audio/train/soundbank"
    held = root / "audio/validation/synthetic20_validation/soundscapes"
    disk.jams(folder / "0.jams", [("Dog", 1, 0.1), ("Dog", 1.3, 1), ("Frying_nOff", 8, 3)])
    disk.jams(folder / "1.jams", [])
    disk.jams(held / "0.jams", [("Dog", 0, 1)])
    assert read(root)["synthetic_train"].expected == 2
    with pytest.raises(UserError, match=rf"needs {bank}/background/sins/room\.wav"):
        desed.pending_renders(root)

    sounds = ["background/sins/room.wav", "foreground/Dog/1.wav", "foreground/Frying_nOff/1.wav"]
    disk.audio(root / bank, sounds)
    folders = (root / bank / "foreground", root / bank / "background")
    files = [folder / "0.jams", folder / "1.jams", held / "0.jams"]
    assert desed.pending_renders(root) == [(f, f.with_suffix(".wav"), *folders) for f in files]

    disk.audio(folder, ["0.wav", "1.wav", "1_events/background0_sins.wav"])
    assert [render.jams for render in desed.pending_renders(root)] == [files[0], files[2]]
    assert read(root)["synthetic_train"].events.to_numpy().tolist() == [
        ["0.wav", 1.0, 2.3, "Dog"],
        ["0.wav", 8.0, 10.0, "Frying"],
    ]


def test_dynamic_mixing_never_gets_the_validation_sets_sounds(root, disk, caplog):
    def sounds():
        table = training_sounds(root, None)
        return None if table is None else sorted(table.role + " " + table.label + " " + table.split)

    disk.soundscapes(root, TRAIN21, 1)
    held = disk.soundscapes(root, "validation/synthetic21_validation", 1)
    assert sounds() is None and not caplog.text
    names = ["Dog/1.wav", "Cat_nOn/1.wav", "Buzz/1.wav"]
    disk.audio(root / "audio/train/soundbank/foreground", names)
    disk.audio(root / "audio/train/soundbank/background/sins", ["room.wav"])
    assert sounds() is None and "no JAMS files name them" in caplog.text
    disk.jams(held / "0.jams", [("Dog", 0, 1)])
    assert sounds() is None and "no background sounds" in caplog.text
    disk.audio(root / "audio/train/soundbank/background/sins", ["other.wav"])
    assert sounds() == ["background sins train", "foreground Cat train", "interference Buzz train"]
    # Once DESED's tools have moved the validation sounds, all that is left is for training.
    (root / "audio/validation/soundbank").mkdir()
    assert len(sounds()) == 5


def test_published_audio_of_2021_is_not_rendered_again(root, disk):
    disk.jams(disk.soundscapes(root, TRAIN21, 1) / "0.jams", [])
    disk.audio(root / "audio/train/soundbank", ["background/sins/room.wav"])
    assert desed.pending_renders(root) == []


@pytest.mark.parametrize("has_audio", [False, True])
def test_scaper_renders_what_an_official_jams_file_lacks(root, disk, shared_data, has_audio):
    pytest.importorskip("scaper")
    from sedsep.soundscapes.scaper import render_jams

    folder = root / "audio/train/synthetic20/soundscapes"
    folder.mkdir(parents=True)
    shutil.copyfile(shared_data / "label-files/jams/7.jams", folder / "7.jams")
    sounds = [f"foreground/Dishes/{number}" for number in (412389, 221791, 82048)]
    sounds += ["foreground/Frying/388092", "background/sins/DevNode2_ex111_8"]
    for sound in sounds:
        path = root / "audio/train/soundbank" / f"{sound}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, np.random.default_rng(0).uniform(-0.1, 0.1, 16000 * 30), 16000)
    (render,) = desed.pending_renders(root)
    official = [folder / "7.wav", folder / "7_events/background0_sins.wav"] if has_audio else []
    for path in official:
        disk.write(path, disk.sound.read_bytes())
    assert desed.pending_renders(root) == [render]
    assert desed.pending_renders(root, stems=False) == ([] if has_audio else [render])
    render_jams(*render)
    assert all(path.read_bytes() == disk.sound.read_bytes() for path in official)
    assert desed.pending_renders(root) == []
    train = read(root)["synthetic_train"]
    assert list(train.stems.label) == ["sins", "Dishes", "Dishes", "Dishes", "Frying"]
    assert set(train.events.event_label) == {"Dishes", "Frying"}
