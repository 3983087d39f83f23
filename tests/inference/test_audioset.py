import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

import sedsep
from sedsep.cli.main import main

RATE = 16_000


@pytest.fixture
def speech(shared_data):
    files = sorted((shared_data / "household/soundbank/train/foreground/Speech").iterdir())
    sounds = (soundfile.read(file, dtype="float32")[0] for file in files)
    return next(sound for sound in sounds if 1.5 < len(sound) / RATE < 3)


def recording(sound, onsets, seconds):
    waveform = 0.001 * np.random.default_rng(0).standard_normal(round(seconds * RATE))
    for onset in onsets:
        waveform[round(onset * RATE) :][: len(sound)] += 0.5 * sound / abs(sound).max()
    return waveform


@pytest.mark.parametrize(("rate", "gain"), [(RATE, 1), (44_100, 0.03)])
def test_edges_are_sharper_than_the_patches_in_a_long_recording(yamnet_path, speech, rate, gain):
    onsets = np.array([1.13, 8.9, 15.37, 21.5])  # The second crosses from one clip to the next.
    waveform = gain * soxr.resample(recording(speech, onsets, 26), RATE, rate)
    events = sedsep.load("yamnet", classes="speech").detect(waveform, rate)
    assert set(events.event_label) == {"Speech"}
    np.testing.assert_allclose(events.onset, onsets, atol=0.15)
    np.testing.assert_allclose(events.offset, onsets + len(speech) / RATE, atol=0.2)


def test_a_steady_sound_stays_whole(yamnet_path):
    model, tone = sedsep.load("yamnet"), np.sin(2 * np.pi * 1000 * np.arange(23 * RATE) / RATE)
    surest = model.detect(tone, RATE).nlargest(1, "confidence")
    assert surest[["onset", "offset"]].to_numpy().tolist() == [[0, 23]]
    assert list(model.detect(np.zeros(RATE), RATE).event_label) == ["Silence"]
    assert model.embeddings(tone[:RATE], RATE).shape == (13, 1024)


def test_the_command_needs_no_model_file(yamnet_path, speech, tmp_path, capsys):
    soundfile.write(tmp_path / "talk.wav", recording(speech, [1], 5), RATE)
    words = ["detect", "YAMNet", str(tmp_path), "--output", str(tmp_path / "found.tsv")]
    classes = ["--class", "Dishes, pots, and pans", "--class", "Speech"]
    assert main([*words, *classes, "--scores", str(tmp_path / "scores")]) == 0
    assert list(pd.read_csv(tmp_path / "found.tsv", sep="\t").event_label) == ["Speech"]
    columns = pd.read_csv(tmp_path / "scores/talk.tsv", sep="\t").columns
    assert list(columns) == ["onset", "offset", "Speech", "Dishes, pots, and pans"]
    assert main([*words, "--class", "dishes"]) == 1
    assert "Did you mean 'Dishes, pots, and pans'" in capsys.readouterr().err


def test_any_model_reports_the_chosen_classes_by_their_own_thresholds(make_model, record):
    settings = {"thresholds": (0.5, 0.5, 1.0), "median_frames": (1, 3, 5)}
    path = make_model("detector", postprocessing=settings)
    audio = record("a.wav", [(0.2, 0.6, "low"), (0.8, 1.2, "middle"), (1.4, 1.8, "high")])
    everything = sedsep.load(path).detect(audio)
    assert list(everything.event_label) == ["low", "middle"]
    chosen = sedsep.load(path, classes=["high", "middle"]).detect(audio)
    pd.testing.assert_frame_equal(chosen, everything[1:].reset_index(drop=True))


def test_search_ranks_sounds_like_the_example_first(yamnet_path, shared_data, speech, tmp_path):
    dogs = sorted((shared_data / "household/soundbank/train/foreground/Dog").iterdir())
    barks = [soundfile.read(path)[0][: 2 * RATE] for path in (dogs[0], dogs[-1])]
    (audio := tmp_path / "audio").mkdir()
    soundfile.write(audio / "dog.wav", recording(barks[0], [12], 15), RATE)
    soundfile.write(audio / "talk.wav", recording(speech, [3], 6), RATE)
    (audio / "broken.wav").write_text("not audio")
    both = recording(barks[1], [1], 9) + recording(speech[::2].repeat(2), [5], 9)
    soundfile.write(example := tmp_path / "both.wav", both, RATE)
    words = ["search", str(example), str(audio), "--output", str(tmp_path / "found.tsv")]
    for between, name, onset in (["1", "3"], "dog.wav", 12), (["5", "7"], "talk.wav", 3):
        assert main([*words, "--top", "3", "--between", *between]) == 1
        found = pd.read_csv(tmp_path / "found.tsv", sep="\t")
        assert len(found) == 3 and found.confidence.is_monotonic_decreasing
        assert (found.filename[0], found.event_label[0]) == (name, "both")
        assert found.onset[0] == pytest.approx(onset, abs=0.5)


@pytest.mark.parametrize(
    ("options", "cause"), [([], "is silent"), (["--between", "3", "4"], "lasts 1 s")]
)
def test_a_useless_example_is_refused(tmp_path, capsys, options, cause):
    soundfile.write(example := tmp_path / "a.wav", np.zeros(RATE), RATE)
    assert main(["search", str(example), str(example), *options]) == 1
    assert cause in capsys.readouterr().err


def test_a_search_writes_no_tsv_under_the_name_of_another_format(tmp_path, capsys):
    soundfile.write(audio := tmp_path / "a.wav", np.ones(RATE), RATE)
    assert main(["search", str(audio), str(audio), "--output", str(tmp_path / "found.csv")]) == 1
    assert "End the name with .tsv" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [audio]
