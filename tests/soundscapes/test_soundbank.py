import shutil

import numpy as np
import pytest
import soundfile

from sedsep.errors import UserError
from sedsep.soundscapes.soundbank import scan_soundbank


@pytest.mark.parametrize(
    "layout",
    [
        "{split}/{role}/{label}",
        "audio/{split}/soundbank/{role}/{label}",
        "{split}/soundbank/{role}s/{label}_nOn_nOff",
    ],
)
def test_splits_and_roles_come_from_folders(layout, write_noise, tmp_path):
    expected = {
        (
            str(write_noise(layout.format(split=split, role=role, label=label) + "/a.wav")),
            *(split, role, label, 0.3),
        )
        for split in ("train", "validation", "eval")
        for role, label in [("foreground", "Dog"), ("background", "fan"), ("interference", "door")]
    }
    if "soundbank" in layout:
        write_noise("audio/train/weak/recording.wav")
    assert set(scan_soundbank(tmp_path, 0).itertuples(index=False, name=None)) == expected


@pytest.mark.parametrize("above", ["", "foreground/", "Training/"])
def test_missing_splits_are_made_per_class_and_copies_stay_together(above, write_noise, tmp_path):
    for label in ("big dog", "train"):
        for index in range(20):
            path = write_noise(f"{above}{label}/{index}.wav", 0.01)
            shutil.copy(path, path.with_name(f"{index} copy.wav"))
    table = scan_soundbank(tmp_path, 0)
    assert table.groupby(["split", "label"]).size().tolist() == [6, 6, 28, 28, 6, 6]
    assert (table.groupby(table["path"].str.replace(" copy", ""))["split"].nunique() == 1).all()
    assert table.equals(scan_soundbank(tmp_path, 0))
    assert not table.equals(scan_soundbank(tmp_path, 1))


def test_a_given_test_split_stays_whole(write_noise, tmp_path, caplog):
    for index in range(5):
        path = write_noise(f"train/dog/{index}.wav")
    shutil.copy(path, write_noise("test/dog/leak.wav"))
    table = scan_soundbank(tmp_path, 0)
    assert table["split"].value_counts().to_dict() == {"train": 3, "validation": 1, "eval": 1}
    assert f"{path}: has a copy in the eval split" in caplog.text


def test_unusable_files_and_thin_classes_are_named(write_noise, tmp_path, caplog):
    write_noise("dog/stereo.flac", 1, 44100, 2)
    write_noise("dog/low.ogg", 0.5, 8000)
    write_noise("dog/empty.wav", 0)
    soundfile.write(tmp_path / "dog/silent.wav", np.zeros(9000), 16000)
    (tmp_path / "dog/page.wav").write_text("<html>")
    assert sorted(scan_soundbank(tmp_path, 0)["duration"]) == [0.5, 1]
    for words in ("empty.wav: is empty", "silent.wav: is silent", "page.wav: not readable"):
        assert words in caplog.text
    assert "'dog' has no sound in validation" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "no foreground sounds"),
        (["background/a.wav"], "no foreground sounds"),
        (["a.wav"], "a.wav: has no class"),
        (["foreground/dog/a.wav", "noises/b.wav"], "b.wav: is in none of the folders"),
        (["bank/train/foreground/dog/a.wav"], "further down"),
        (["dog/test/a.wav"], "does not fit"),
    ],
)
def test_other_layouts_are_refused(files, message, write_noise, tmp_path):
    for name in files:
        write_noise(name)
    with pytest.raises(UserError, match=message):
        scan_soundbank(tmp_path, 0)


def test_the_household_soundbank(shared_data):
    table = scan_soundbank(shared_data / "household" / "soundbank", 0)
    assert len(table) == 1292
    assert table["duration"].sum() / 60 == pytest.approx(59, abs=1)
    assert table[table["role"] == "foreground"].groupby(["split", "label"]).ngroups == 3 * 9
