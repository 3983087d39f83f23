"""The recordings hold tones in noise, so a clip's spectrum says what its labels should be."""

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from scipy import ndimage, signal

from sedsep.corpora.own.windows import cut_windows
from sedsep.training.cutouts import Dissection
from sedsep.training.excerpts import LabelledAudio
from sedsep.training.remixing import RemixConfig, Remixer

# Times are in samples and frequencies in cycles per sample, so they hold at any rate.
CLIP, WINDOW = 16_000, 128
TONES = {"low": 0.05, "high": 0.15, "unlabelled": 0.3, "held out": 0.42}
SOUNDS = [
    *[("low", 2000, 4000), ("high", 3000, 6000), ("unlabelled", 9000, 10_500)],
    *[("low", 15_000, 17_500), ("high", 21_000, 22_000), ("unlabelled", 27_000, 28_000)],
    *[("held out", 32_000, 48_000), ("high", 52_000, 54_000)],
]


@pytest.fixture(autouse=True)
def small_stock(monkeypatch):
    monkeypatch.setattr("sedsep.training.dynamic_mixing.STOCK_SAMPLES", 0)


def recordings(folder, rate, sounds=SOUNDS, noise=0.003):
    """Two files of four clips, one 30 dB quieter. Each one's third clip is not for training."""
    files, events = [], []
    for name, gain in ("a", 1), ("b", 0.03):
        audio = noise * np.random.default_rng(0).standard_normal(4 * CLIP)
        for label, first, stop in sounds:
            audio[first:stop] += 0.1 * np.sin(2 * np.pi * TONES[label] * np.arange(stop - first))
            if label in ("low", "high"):
                events.append((name, first / rate, stop / rate, label))
        soundfile.write(folder / f"{name}.wav", gain * audio, rate, "FLOAT")
        files.append((name, str(folder / f"{name}.wav"), 0.0, 4 * CLIP / rate))
    files = pd.DataFrame(files, columns=["recording", "path", "start", "duration"])
    events = pd.DataFrame(events, columns=["filename", "onset", "offset", "event_label"])
    events = events.astype({"onset": float, "offset": float})
    clips, events = cut_windows(files, events, CLIP / rate, 0)
    return LabelledAudio([(clips[clips["part"] != 2], events)], rate)


def remixer(audio, seed=0, **keys):
    config = RemixConfig(reuse=2, variation={"speed": (0.9, 1.1), "equaliser_db": 2}, **keys)
    return Remixer(audio, config, WINDOW, CLIP / audio.sample_rate, seed, torch.device("cpu"))


def clips_of(mixer, steps=10):
    for step in range(steps):
        drawn = mixer.draw(step, 4)
        yield from zip(mixer.mix(drawn).numpy(), (each.events for each in drawn), strict=True)


def is_heard(audio, tone):
    """For each sample, whether the tone is well above the frequencies at which there is none."""
    frequencies, _, spectra = signal.stft(audio, nperseg=WINDOW, noverlap=WINDOW - 16)
    power = np.abs(spectra) ** 2
    band = power[np.abs(frequencies / TONES[tone] - 1) < 0.15].max(0)
    # A click where a tone starts, or where a loop closes, is no longer than the window.
    lasting = ndimage.binary_opening(band > 30 * np.median(power, axis=0), np.ones(10))
    return np.repeat(lasting, 16)[:CLIP]


def is_labelled(events, label, rate):
    active = np.zeros(CLIP, bool)
    for onset, offset, _ in (event for event in events if event.event_label == label):
        active[round(onset * rate) : round(offset * rate)] = True
    return active


def widened(active):
    return np.convolve(active, np.ones(WINDOW + 1), "same") > 0


@pytest.mark.parametrize("rate", [2000, 44_100, 384_000])
def test_labels_say_what_sounds_and_only_training_clips_are_heard(tmp_path, rate):
    clips = list(clips_of(remixer(recordings(tmp_path, rate))))
    for audio, events in clips:
        for label in "low", "high":
            heard, labelled = is_heard(audio, label), is_labelled(events, label, rate)
            assert not (heard & ~widened(labelled)).any()
            assert (labelled & ~widened(heard)).sum() < 2 * WINDOW
        assert not is_heard(audio, "held out").any()
    assert np.mean([len(events) for _, events in clips]) > 1.5
    assert len({event.onset for _, events in clips for event in events}) > 50


def test_unlabelled_sounds_are_added_as_interferers(tmp_path):
    audio = recordings(tmp_path, 8000)
    shares = [
        np.mean([is_heard(clip, "unlabelled") for clip, _ in clips_of(remixer(audio, **keys))])
        for keys in ({"interferers": 0}, {"interferers": 4})
    ]
    assert shares[1] > shares[0] + 0.05


def test_a_sequence_keeps_its_order_when_no_events_are_added(tmp_path):
    song = [(("low", "high")[n % 2], 500 * n, 500 * n + 400) for n in range(128)]
    mixer = remixer(recordings(tmp_path, 8000, song), events=0, background_share=0)
    for _, events in clips_of(mixer):
        onsets, offsets, labels = map(np.array, zip(*sorted(events), strict=True))
        assert (onsets[1:] >= offsets[:-1] - 1e-3).all()
        # The order breaks only where a stretch that is shorter than a clip begins again.
        assert len(labels) > 25 and (labels[1:] == labels[:-1]).sum() <= 1


def test_an_event_that_a_clip_boundary_cut_is_whole_again(tmp_path):
    audio, random = recordings(tmp_path, 8000), np.random.default_rng(0)
    excerpts = [audio.around_event(100, random) for _ in range(10)]
    assert {len(each.audio) for each in excerpts} == {CLIP, 2 * CLIP}
    assert (15_000 / 8000, 17_500 / 8000, "low") in max(e.events for e in excerpts if e.events[1:])


def test_a_cutout_keeps_its_sound_and_loses_its_noise(tmp_path):
    audio = recordings(tmp_path, 8000, [("high", 6000, 9000)])
    excerpt = audio.around_event(2, np.random.default_rng(1))
    ((label, cutout),) = Dissection(excerpt, 8000, WINDOW).labelled_sounds()

    def tone_and_noise(samples, event):
        part = samples[round(event.onset * 8000) + 200 :][:2000]
        frequencies, power = signal.welch(part, nperseg=WINDOW)
        return 10 * np.log10([power.max(), power[frequencies > 0.25].mean()])

    before = tone_and_noise(excerpt.audio, *excerpt.events)
    tone, noise = tone_and_noise(cutout.audio, *cutout.events) - before
    assert label == "high" and abs(tone) < 0.5 and noise < -10


@pytest.mark.parametrize(
    ("sounds", "noise"),
    [([], 0), ([], 0.01), (SOUNDS, 0), ([("low", 0, 4 * CLIP)], 0.01), ([("low", 700, 701)], 0.01)],
    ids=["silence", "no events", "no noise", "no gaps", "one sample"],
)
def test_odd_recordings_give_usable_clips(tmp_path, sounds, noise):
    for audio, events in clips_of(remixer(recordings(tmp_path, 8000, sounds, noise)), 3):
        assert np.abs(audio).max() < 10
        assert all(0 <= onset < offset <= CLIP / 8000 for onset, offset, _ in events)


def test_a_batch_follows_from_seed_and_step_and_never_comes_twice(tmp_path):
    def batch(mixer, step):
        drawn = mixer.draw(step, 4)
        return mixer.mix(drawn).numpy().tobytes(), str([each.events for each in drawn])

    audio = recordings(tmp_path, 8000)
    unbroken = remixer(audio)
    batches = [batch(unbroken, step) for step in range(12)]
    assert len(set(batches)) == 12
    assert [batch(remixer(audio), step) for step in (2, 9)] == [batches[2], batches[9]]
    assert batch(remixer(audio, seed=1), 2) != batches[2]
