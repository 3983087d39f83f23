import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sedsep
from sedsep.audio.files import fit_length, read_audio
from sedsep.audio.recording import AudioFile, Waveform
from sedsep.cli.main import main
from sedsep.detection.detector import Detector
from sedsep.inference.detecting import score_recordings
from sedsep.inference.windows import Windowing, join

# Windows start every 1.6 s: the second event spans three seams, and the last ends the recording.
EVENTS = [(0.3, 0.9, "high"), (1.2, 5.5, "low"), (3.1, 3.7, "middle"), (6.6, 7.3, "high")]


def assert_finds(table, events):
    assert list(table.event_label) == [label for *_, label in events]
    expected = np.array([times for *times, _ in events]).reshape(-1, 2)
    np.testing.assert_allclose(table[["onset", "offset"]], expected, atol=0.05)


@pytest.mark.parametrize(
    ("name", "rate"),
    [("a.wav", 8000), ("a.wav", 7001), ("a.flac", 96000), ("a.ogg", 22050), ("a.mp3", 44100)],
)
def test_each_event_is_found_once_in_any_format(detector, record, name, rate):
    table = sedsep.load(detector).detect(record(name, EVENTS, 7.3, rate))
    assert list(table) == ["onset", "offset", "event_label", "confidence"]
    assert_finds(table, EVENTS)
    assert table.confidence.between(0.5, 1).all()


def test_times_do_not_drift(detector, tones):
    events = [(1, 2, "low"), (297, 298, "high")]
    assert_finds(sedsep.load(detector).detect(tones(events, 300, 11025), 11025), events)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x * 1e-3,
        lambda x: x.astype(np.float64) * 32768,
        lambda x: (x * 32767).astype(np.int16),
        lambda x: (x * 127 + 128).astype(np.uint8),
        lambda x: np.stack([x, x]),
        lambda x: np.stack([x, x], axis=1),
        lambda x: torch.tensor(x, requires_grad=True)[None].bfloat16(),
        lambda x: x.tolist(),
    ],
)
def test_level_and_layout_do_not_matter(detector, tones, convert):
    assert_finds(sedsep.load(detector).detect(convert(tones(EVENTS, 7.3)), 8000), EVENTS)


def test_a_channel_can_be_chosen(detector, tones):
    stereo = np.stack([tones(EVENTS[:1], 2), tones([(1, 2, "low")], 2)])
    model = sedsep.load(detector)
    assert_finds(model.detect(stereo, 8000, channel=2), [(1, 2, "low")])
    assert_finds(model.detect(stereo, 8000), [EVENTS[0], (1, 2, "low")])


def test_silence_and_the_briefest_recordings(detector, tones):
    model = sedsep.load(detector)
    assert model.detect(np.zeros(50000), 8000).empty
    assert model.detect(np.zeros(1), 48000).empty
    assert_finds(model.detect(tones([(0, 0.1, "low")], 0.1), 8000), [(0, 0.1, "low")])


@pytest.mark.parametrize("seconds", [0.7, 2])
def test_a_short_file_is_scored_as_in_training(detector, record, seconds):
    path, pipeline = record("a.wav", EVENTS, seconds, 44100), sedsep.load(detector).pipeline
    clip = torch.from_numpy(fit_length(read_audio(path, 8000), 16000))
    (scored,) = score_recordings(pipeline, [AudioFile.open(path)])
    np.testing.assert_array_equal(scored.scores.T, pipeline.frame_scores(clip[None])[0])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(50, 12000), st.sampled_from([0, 2, 3.6, 5.2, 9]), st.integers(-2, 300))
def test_windows_are_full_and_join_to_the_recording(detector, rate, seconds, more):
    waveform = np.arange(max(1, int(seconds * rate) + more), dtype=np.float32)
    windows = list(Windowing(sedsep.load(detector).pipeline).cut(Waveform(waveform, rate)))
    assert all(abs(w.start / rate - 0.032 * w.frame) <= 1 / rate for w in windows)
    assert len(windows) == 1 or min(len(w.samples) for w in windows) >= (2 - 0.032) * rate - 1
    np.testing.assert_array_equal(join((w.start, w.samples.copy()) for w in windows), waveform)


def test_seams_are_faded():
    joined = join([(0, np.zeros(100)), (60, np.ones(100))])
    assert (joined[:60] == 0).all() and (joined[100:] == 1).all()
    assert 0 < np.diff(joined[59:101]).min() < np.diff(joined).max() < 0.05


def test_workers_change_no_result(detector, tones, monkeypatch):
    model, waveform = sedsep.load(detector), np.tile(tones(EVENTS, 8), 30)
    alone, threads = model.detect(waveform, 8000), torch.get_num_threads()
    monkeypatch.setattr("sedsep.inference.windows.CPU_WORKERS", 3)
    torch.set_num_threads(3)
    try:
        assert model.detect(waveform, 8000).equals(alone) and len(alone) == 120
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)


def test_files_share_batches(detector, record, tmp_path, clips_run):
    for site in "abcd":
        record(f"in/{site}/1.wav", EVENTS[:1], seconds=1)
    table = sedsep.load(detector).detect_files(tmp_path / "in")
    assert list(table.filename) == ["a/1.wav", "b/1.wav", "c/1.wav", "d/1.wav"]
    assert clips_run == [2, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(9),), "give its `sample_rate`"),
        ((np.zeros(9), 0), "whole number"),
        ((np.zeros(0), 8000), "shape"),
        ((np.zeros((2, 2, 9)), 8000), "shape"),
        ((np.zeros(9, complex), 8000), "not audio"),
        ((np.full(9, np.nan), 8000), "NaN"),
        ((np.zeros((9, 2)), 8000, 3), "no channel 3"),
        (("absent.wav",), "absent.wav: no such file"),
    ],
)
def test_bad_input_is_named(detector, arguments, message):
    with pytest.raises(sedsep.UserError, match=message):
        sedsep.load(detector).detect(*arguments)


def test_a_model_says_what_it_cannot_do(detector, separator):
    with pytest.raises(sedsep.UserError, match="holds no separator"):
        sedsep.load(detector).separate(np.zeros(9), 8000)
    with pytest.raises(sedsep.UserError, match="holds no detector"):
        sedsep.load(separator).detect(np.zeros(9), 8000)


def test_torch_waits_for_a_model():
    modules = "sedsep.cli.detect, sedsep.cli.separate, sedsep.cli.info"
    code = f"import sys, sedsep, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("room", [2, 0])
def test_batches_shrink_to_fit_a_gpu(detector, record, monkeypatch, capsys, room):
    forward, sizes = Detector.forward, []

    def limited(network, batch):
        sizes.append(len(batch))
        if len(batch) > room:
            raise torch.OutOfMemoryError
        return forward(network, batch)

    monkeypatch.setattr(Detector, "forward", limited)
    audio = record("a.wav", EVENTS, 7.3)
    if room:
        assert_finds(sedsep.load(detector).detect(audio), EVENTS)
        assert sizes == [5, 2, 2, 1]
    else:
        assert main(["detect", str(detector), str(audio)]) == 1
        assert "too little free memory for one clip" in capsys.readouterr().err
