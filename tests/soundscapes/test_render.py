from dataclasses import replace

import numpy as np
import pyloudnorm
import pytest
import soundfile

from sedsep.errors import UserError
from sedsep.soundscapes.render import render
from sedsep.soundscapes.scene import Noise, Scene, Sound, Source
from sedsep.soundscapes.soundbank import scan_soundbank
from sedsep.soundscapes.sounds import SoundCache

NOISE = Source(Noise(1), "background", "noise", 0, 3)


def loudness(waveform):
    return pyloudnorm.Meter(16000).integrated_loudness(waveform.astype(float))


@pytest.mark.parametrize(("rate", "seconds"), [(8000, 45), (22050, 0.1), (192000, 1.37)])
def test_stems_sum_to_a_mixture_that_does_not_clip(rate, seconds, draw):
    for scene in draw(3, rate, seconds, ref_db=-15, empty_share=0, variation=True):
        soundscape = render(scene)
        assert soundscape.stems.shape == (len(scene.sources), round(rate * seconds))
        assert soundscape.mixture.dtype == np.float32
        np.testing.assert_allclose(soundscape.stems.sum(axis=0), soundscape.mixture, atol=1e-6)
        assert np.abs([soundscape.mixture, *soundscape.stems]).max() == pytest.approx(0.99)


def test_each_source_has_its_time_and_loudness(draw):
    for scene in draw(8, reverb=False, variation=True):
        for source, stem in zip(scene.sources, render(scene).stems, strict=True):
            first, last = np.flatnonzero(stem)[[0, -1]]
            assert first / 16000 == pytest.approx(source.onset, abs=0.01)
            assert last / 16000 == pytest.approx(source.onset + source.duration, abs=0.03)
            if source.duration > 0.5:
                level = loudness(stem[first : last + 1])
                assert level == pytest.approx(scene.ref_db + source.snr, abs=0.5)


def test_audio_does_not_depend_on_what_the_cache_holds(draw):
    scenes, sounds = draw(10, rate=22050, events=5), SoundCache(capacity=2**20)
    for scene in scenes:
        np.testing.assert_array_equal(render(scene, sounds).mixture, render(scene).mixture)


def test_labels_stay_true_for_a_long_quiet_file_that_is_mostly_silent(draw, tmp_path):
    sound = np.zeros((100 * 8000, 2))
    sound[400000:440000] = np.random.default_rng(0).uniform(-1e-5, 1e-5, (40000, 2))
    (tmp_path / "rain").mkdir()
    soundfile.write(tmp_path / "rain" / "long.wav", sound, 8000, "FLOAT")
    table = scan_soundbank(tmp_path, 0)
    for scene in draw(5, seconds=4.0, table=table, events=1, empty_share=0, reverb=False):
        level = loudness(render(scene).stems[1])
        assert level == pytest.approx(scene.ref_db + scene.sources[1].snr, abs=2)


def test_a_recorded_response_is_applied_as_in_fuss(write_noise):
    response = write_noise("room.wav", 0.05, channels=2)
    event = Source(Sound(str(write_noise("a.wav", 1)), 1), "foreground", "a", 2, 1)
    scene = Scene("dry", 16000, 3, -60, (NOISE, event))
    wet = replace(scene, sources=(NOISE, replace(event, room=str(response))))
    expected = np.convolve(render(scene).stems[1], 10 * soundfile.read(response)[0][:, 0])
    np.testing.assert_allclose(render(wet).stems[1], expected[:48000], atol=1e-6)
    write_noise("room.wav", 0)
    with pytest.raises(UserError, match=r"room\.wav: the room response is silent"):
        render(wet)
