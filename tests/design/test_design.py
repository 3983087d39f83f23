from unittest import mock

import numpy as np
import pandas as pd
import pytest
import soundfile

from sedsep.cli.main import main
from sedsep.config import load_config
from sedsep.corpora.clip_set import open_sets
from sedsep.design.events import EventStatistics
from sedsep.design.training import choose_augmentation
from sedsep.detection.config import DetectorConfig
from sedsep.features.logmel import mel_filters
from sedsep.recipe.config import RecipeConfig

from ..own_data import write_events

SPLITS = ["train", "train", "validation", "test"]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "audio").mkdir()


def calls(length, gap, count, labels="ab"):
    onsets = gap + np.arange(count) * (length + gap)
    return [(onset, onset + length, labels[i % len(labels)]) for i, onset in enumerate(onsets)]


def design(tmp_path, rate, hertz, events, *options, held_out=None, stereo=False, seconds=None):
    """Designs a recipe for four files of tones in noise. Class `b` is a fifth higher than `a`."""
    rows = []
    for index, split in enumerate(SPLITS):
        own = events if split == "train" else held_out or events
        random = np.random.default_rng(index)
        audio = random.normal(0, 0.01, round((seconds or 1.1 * max(e[1] for e in own)) * rate))
        for onset, offset, label in own:
            span = audio[round(onset * rate) : round(offset * rate)]
            pitch = hertz * random.uniform(0.95, 1.05) * (1.5 if label == "b" else 1)
            span += 0.1 * np.sin(2 * np.pi * pitch / rate * np.arange(len(span)))
            rows.append((f"{index}.wav", onset, offset, label))
        if stereo:
            audio = np.column_stack([random.uniform(-0.9, 0.9, len(audio)), audio])
        soundfile.write(tmp_path / "audio" / f"{index}.wav", audio, rate)
    write_events(tmp_path / "labels.tsv", rows)
    table = "".join(f"{index}.wav\t{split}\n" for index, split in enumerate(SPLITS))
    (tmp_path / "splits.tsv").write_text(f"filename\tsplit\n{table}")
    data = ["--audio", "audio", "--labels", "labels.tsv", "--splits", "splits.tsv"]
    assert main(["new-recipe", "new", *data, *options]) == 0
    conf = tmp_path / "new" / "conf"
    load_config(DetectorConfig, conf / "detector" / "best.yaml")
    quick = load_config(DetectorConfig, conf / "detector" / "quick.yaml")
    return load_config(RecipeConfig, conf / "recipe.yaml"), quick


@pytest.mark.parametrize(
    ("rate", "hertz", "length", "gap"),
    [
        pytest.param(32000, 3000, 0.06, 0.012, id="song"),
        pytest.param(4000, 100, 0.12, 0.2, id="pulses"),
        pytest.param(384000, 50000, 0.004, 0.08, id="bats"),
        pytest.param(38400, 5000, 0.04, 0.8, id="time-expanded bats"),
    ],
)
def test_the_detector_resolves_the_events_and_hears_their_band(tmp_path, rate, hertz, length, gap):
    recipe, detector = design(tmp_path, rate, hertz, calls(length, gap, 12))
    frame, features = detector.frame_seconds(rate), detector.features
    assert recipe.sample_rate == rate
    assert min(length, gap) / 8 < frame <= min(length, gap) / 2
    assert frame < recipe.scoring.collar <= min(length / 2, gap)
    assert 3 * (length + gap) < recipe.clip_seconds <= 321 * frame
    assert features.min_frequency < 0.9 * hertz < 1.7 * hertz < features.max_frequency
    assert mel_filters(features, rate).any(0).all()
    assert detector.one_at_a_time and detector.partial_frames
    assert not any(key.startswith("psds") for key in recipe.scoring.headline)
    is_dense = length > gap / 2
    assert (detector.remix.events == (0, 0)) == (detector.augmentation.overlay == 0) == is_dense


def test_long_overlapping_events_keep_the_general_sizes(tmp_path):
    events = calls(1.5, 1, 4, "a") + calls(1, 2, 3, "b")
    recipe, detector = design(tmp_path, 16000, 1000, events)
    assert (recipe.clip_seconds, recipe.scoring.collar) == (10, 0.2)
    assert (detector.features.window, detector.features.hop) == (1024, 512)
    assert not detector.one_at_a_time and detector.augmentation.overlay


@pytest.mark.parametrize(("length", "is_shifted"), [(0.1, False), (0.5, True)])
def test_only_long_broadband_events_are_pitch_shifted(length, is_shifted):
    sounds = pd.DataFrame({"path": "a", "start": 5.0 * np.arange(12), "duration": length})
    events, choices = EventStatistics.of(sounds.assign(label="a"), 60), mock.Mock()
    choose_augmentation(choices, events, mock.Mock(classes_are_narrow=False))
    assert ("remix.pitch" in choices.announce.call_args.args[1]) == is_shifted


def test_rare_events_are_mixed_into_the_clips(tmp_path):
    _, detector = design(tmp_path, 2000, 300, calls(0.5, 60, 3))
    assert not detector.one_at_a_time  # Six events may be apart by chance.
    assert detector.remix.events[0] >= 1 and detector.remix.background_share > 0


def test_held_out_labels_decide_nothing(tmp_path):
    tiny = calls(0.01, 0.01, 100, "a") + calls(0.01, 0.01, 100, "b")
    recipe, detector = design(tmp_path, 8000, 1000, calls(0.2, 0.2, 10), held_out=tiny)
    assert recipe.scoring.collar == 0.1 and detector.one_at_a_time


def test_options_win_and_each_choice_says_why(tmp_path, caplog):
    options = "--sample-rate", "8000", "--clip-seconds", "3"
    recipe, detector = design(tmp_path, 16000, 1000, calls(0.06, 0.012, 12), *options)
    assert (recipe.sample_rate, recipe.clip_seconds) == (8000, 3)
    assert detector.frame_seconds(8000) == 0.004 and detector.batch.strong < 12
    sentence = "Frames: 4 ms, since a tenth of the gaps between events are under 12 ms."
    assert sentence in caplog.text
    assert f"# {sentence}\n  hop: 16" in (tmp_path / "new/conf/detector/quick.yaml").read_text()


def test_labels_in_real_time_on_time_expanded_files_are_pointed_out(tmp_path, caplog):
    design(tmp_path, 8000, 1000, calls(0.01, 0.02, 5), seconds=1.5)
    assert "time-expanded" in caplog.text


def test_a_kept_channel_is_all_that_is_heard(tmp_path, capsys):
    events = calls(0.2, 0.2, 6)
    _, detector = design(tmp_path, 8000, 500, events, "--channel", "2", stereo=True)
    assert detector.features.max_frequency < 2000
    assert main(["run", "--recipe-dir", "new", "--stop-stage", "1"]) == 0
    (clips,) = open_sets([tmp_path / "new/data/test"])
    second = soundfile.read(tmp_path / "audio/3.wav", dtype="float32")[0][:, 1]
    assert np.array_equal(clips.reader()(np.arange(1))[0, :1000], second[:1000])
    data = ["--audio", "audio", "--labels", "labels.tsv"]
    assert main(["new-recipe", "other", *data, "--channel", "3"]) == 1
    assert "there is no channel 3" in capsys.readouterr().err
