import shutil
import sys

import numpy as np
import pytest
import soundfile

from sedsep.errors import UserError
from sedsep.files import read_json, write_json
from sedsep.soundscapes.jams import to_jams
from sedsep.soundscapes.render import render
from sedsep.soundscapes.scaper import render_jams


@pytest.fixture
def both(tmp_path):
    """Our stems of a scene and Scaper's, with the mixture last."""
    pytest.importorskip("scaper")

    def both(scene):
        jams, audio = tmp_path / "a.jams", tmp_path / "a b.wav"
        audio.unlink(missing_ok=True)
        shutil.rmtree(tmp_path / "a b_events", ignore_errors=True)
        write_json(jams, to_jams(scene))
        render_jams(jams, audio, None, None)
        paths = [tmp_path / "a b_events" / f"{name}.wav" for name in scene.stem_names]
        assert sorted(paths) == sorted((tmp_path / "a b_events").iterdir())
        ours = render(scene)
        theirs = [soundfile.read(path)[0] for path in [*paths, audio]]
        return zip([*ours.stems, ours.mixture], theirs, strict=True)

    return both


def agreement_db(ours, theirs):
    return 10 * np.log10(np.square(theirs).sum() / np.square(ours - theirs).sum())


def envelope(waveform):
    """Magnitudes in cells of 250 ms by 250 Hz."""
    frames = np.lib.stride_tricks.sliding_window_view(waveform, 4096)[::1024] * np.hanning(4096)
    power = np.abs(np.fft.rfft(frames)[:, :2048]) ** 2
    return np.sqrt(power.reshape(len(power), 32, -1).sum(axis=2))


@pytest.mark.parametrize("seconds", [5.0, 10.0])
def test_scaper_renders_our_scenes_to_the_same_samples(seconds, draw, both):
    for scene in draw(5, seconds=seconds, pitch=0, reverb=False):
        assert min(agreement_db(*pair) for pair in both(scene)) > 60


@pytest.mark.parametrize("rate", [16000, 44100])
def test_with_pitch_shift_levels_and_spectra_agree(rate, draw, both):
    for scene in draw(5, rate, pitch=(-3, 3), reverb=False):
        for ours, theirs in both(scene):
            assert 20 * np.log10(ours.std() / theirs.std()) == pytest.approx(0, abs=1)
            assert agreement_db(envelope(ours), envelope(theirs)) > 15


def test_a_change_of_speed_is_written_as_a_stretch_and_a_shift(draw, both):
    for scene in draw(3, reverb=False, variation={"equaliser_db": 0}):
        for ours, theirs in list(both(scene))[1:-1]:
            assert agreement_db(envelope(ours), envelope(theirs)) > 10


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_official_file_is_rendered_with_its_stems(shared_data, write_noise, tmp_path):
    pytest.importorskip("scaper")
    jams, audio = shared_data / "label-files" / "jams" / "7.jams", tmp_path / "out" / "7.wav"
    arguments = jams, audio, tmp_path / "foreground", tmp_path / "background"
    with pytest.raises(UserError, match=r"DevNode2_ex111_8\.wav: no such file.*7\.jams needs it"):
        render_jams(*arguments)
    observations = read_json(jams)["annotations"][0]["data"]
    for observation in observations:
        write_noise(observation["value"]["source_file"].partition("soundbank/")[2], 10)
    render_jams(*arguments)
    assert sorted(path.name for path in audio.parent.iterdir()) == ["7.wav", "7_events"]
    assert (soundfile.info(audio).frames, soundfile.info(audio).samplerate) == (441000, 44100)
    stems = sorted((audio.parent / "7_events").iterdir())
    for stem, observation in zip(stems, observations, strict=True):
        assert stem.name.endswith(f"_{observation['value']['label']}.wav")
        onset = np.flatnonzero(soundfile.read(stem)[0])[0] / 44100
        assert onset == pytest.approx(observation["time"], abs=1e-3)


@pytest.mark.parametrize("text", ["", "[]", '{"annotations": []}'])
def test_a_broken_file_is_named(text, tmp_path):
    pytest.importorskip("scaper")
    (tmp_path / "a.jams").write_text(text)
    with pytest.raises(UserError, match=r"a\.jams: "):
        render_jams(tmp_path / "a.jams", tmp_path / "a.wav", None, None)


def test_without_scaper_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "scaper", None)
    with pytest.raises(UserError, match="libsox-dev"):
        render_jams(tmp_path / "a.jams", tmp_path / "a.wav", None, None)
