import numpy as np
import pytest
import soundfile

from sedsep.audio.filters import coloured_noise
from sedsep.soundscapes.render import render
from sedsep.soundscapes.soundbank import COLUMNS, scan_soundbank
from sedsep.soundscapes.trimming import find_sound, trim_silence

RATE = 16000


def beep(onset, hertz=900, floor_db=None, colour=0):
    """0.3 s of a tone in 5 s of zeros, or of noise `floor_db` below it."""
    waveform = np.zeros(5 * RATE, np.float32)
    if floor_db:
        noise = coloured_noise(len(waveform), RATE, colour, np.random.default_rng(hertz))
        waveform += noise / noise.std() * 0.2 * 10 ** (-floor_db / 20)
    times = np.arange(round(0.3 * RATE)) / RATE
    waveform[round(onset * RATE) :][: len(times)] += 0.28 * np.sin(2 * np.pi * hertz * times)
    return waveform


@pytest.mark.parametrize("onset", [0, 2.01, 4.7])
@pytest.mark.parametrize(
    ("floor_db", "colour", "offset"),
    [(None, 0, 0), (60, 0, 0.1), (40, 2, 0), (20, 0, 0), (20, 1, 0)],
)
def test_a_sound_is_found_in_silence_or_noise(onset, floor_db, colour, offset):
    span = find_sound(beep(onset, 900, floor_db, colour) + np.float32(offset), RATE)
    assert np.divide(span, RATE) == pytest.approx([onset, onset + 0.3], abs=0.02)


def test_labels_span_the_sound_and_not_its_file(tmp_path, draw):
    (tmp_path / "beep").mkdir()
    padded = np.pad(beep(1, 500, 40), (0, 9 * RATE))
    for index, waveform in enumerate([padded, beep(0, 700), beep(3, 1100, 50), beep(4, 1300)]):
        soundfile.write(tmp_path / f"beep/{index}.wav", waveform, RATE)
    table = scan_soundbank(tmp_path, 0)
    assert list(table["start"]) == pytest.approx([1, 0, 3, 4], abs=0.02)
    plain = {"events": 1, "empty_share": 0, "reverb": False, "pitch": 0}
    for scene in draw(8, table=table.assign(split="train"), **plain):
        soundscape = render(scene)
        ((onset, offset, _),) = soundscape.events
        loud = np.flatnonzero(np.abs(stem := soundscape.stems[1]) > 0.3 * stem.max()) / RATE
        assert (onset, offset) == pytest.approx((loud[0], loud[-1]), abs=0.025)
        assert offset - onset == pytest.approx(0.3, abs=0.04)


def test_tight_sounds_keep_their_table(soundbank):
    assert trim_silence(soundbank) is soundbank
    assert list(soundbank) == COLUMNS
