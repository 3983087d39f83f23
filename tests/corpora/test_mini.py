import numpy as np
import pytest
import soundfile

from sedsep.corpora import desed, fuss, mini
from sedsep.soundscapes.soundbank import scan_soundbank


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("mini corpus")
    for job in range(2):
        mini.generate(root, seed=0, job=job, jobs=2)
    return root


@pytest.fixture(scope="module")
def detection(root):
    return {each.name: each for each in desed.read_sets(root / "desed")}


def read(path):
    waveform, rate = soundfile.read(path)
    assert (len(waveform), rate) == (mini.CLIP_SECONDS * mini.SAMPLE_RATE, mini.SAMPLE_RATE)
    return waveform


def test_the_desed_reader_finds_every_clip(detection):
    assert {name: len(each.clips) for name, each in detection.items()} == {
        "synthetic_train": 400,
        "synthetic_validation": 60,
        "weak": 90,
        "weak_validation": 10,
        "unlabelled": 200,
        "validation": 100,
        "public_eval": 100,
    }
    assert detection["synthetic_train"].stems["filename"].nunique() == 150
    assert set(detection["weak"].tags["event_label"]) == set(mini.CLASSES)
    assert set(detection["public_eval"].events["event_label"]) == set(mini.CLASSES)


def test_stems_sum_to_their_clip_and_sound_within_its_labels(detection):
    soundscapes = detection["synthetic_validation"]
    for clip in soundscapes.clips.itertuples():
        stems = soundscapes.stems[soundscapes.stems["filename"] == clip.filename]
        total = sum(map(read, stems["path"]))
        np.testing.assert_allclose(total, read(clip.path), atol=len(stems) / 2**15)
        events = soundscapes.events[soundscapes.events["filename"] == clip.filename]
        for stem in stems[stems["role"] == "foreground"].itertuples():
            first, last = np.flatnonzero(read(stem.path))[[0, -1]] / mini.SAMPLE_RATE
            own = events[events["event_label"] == stem.label]
            assert ((own["onset"] <= first + 1e-3) & (last - 1e-3 <= own["offset"])).any()


def test_the_fuss_reader_finds_the_same_scenes_dry_and_reverberant(root):
    sets = fuss.read_sets(root / "fuss")
    assert [len(each.clips) for each in sets] == [300, 40, 80, 100, 40, 80]
    dry, reverberant = sets[1].stems, sets[4].stems
    assert set(dry.groupby("filename").size()) == {1, 2, 3, 4}
    for before, after in zip(dry["path"], reverberant["path"], strict=True):
        if "foreground" in before:
            onsets = [np.argmax(np.abs(read(path)) > 1e-3) for path in (before, after)]
            assert onsets[0] == pytest.approx(onsets[1], abs=0.1 * mini.SAMPLE_RATE)
            assert not np.array_equal(read(before), read(after))


def test_its_soundbank_has_no_sound_in_two_splits(root, caplog):
    table = scan_soundbank(root / "desed", seed=0)
    assert table.groupby(["split", "role"]).ngroups == 9
    assert not caplog.text
