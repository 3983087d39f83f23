import numpy as np
import pandas as pd
import pytest

from sedsep.audio.recording import Waveform
from sedsep.report.spectrogram import (
    COLUMNS,
    MOST_LANES,
    peak_spectrogram,
    plot_events,
    save_figure,
)


def table(*rows):
    return pd.DataFrame(rows, columns=["onset", "offset", "event_label"])


@pytest.mark.parametrize("samples", [3000, 256000, 256001, 5_000_000])
def test_a_brief_sound_shows_at_its_time_and_pitch(samples):
    waveform = np.zeros(samples, np.float32)
    waveform[samples * 3 // 4 - 200 :][:400] = np.hanning(400) * np.sin(np.arange(400) * np.pi / 4)
    decibels, seconds = peak_spectrogram(Waveform(waveform, 8000))
    column, band = np.unravel_index(decibels.argmax(), decibels.shape)
    assert seconds == samples / 8000 and len(decibels) <= COLUMNS
    assert column / len(decibels) == pytest.approx(0.75, abs=0.005)
    assert band / (decibels.shape[1] - 1) == 0.25


def test_each_class_has_a_lane_and_names_stay_text(tmp_path):
    odd = r"$\frac$"
    events, truth = table((0.1, 0.4, odd), (0.6, 0.7, "b")), table((0.5, 0.8, "b"))
    figure = plot_events(Waveform(np.zeros(800), 800), events, ["a", "b", odd], odd, truth)
    save_figure(figure, tmp_path / "a.png")
    lanes = figure.axes[1]
    assert [label.get_text() for label in lanes.get_yticklabels()] == ["b", odd]
    boxes = [path.get_extents() for bars in lanes.collections for path in bars.get_paths()]
    drawn = sorted((box.x0, box.x1, round(box.intervaly.mean())) for box in boxes)
    np.testing.assert_allclose(drawn, [(0.1, 0.4, 1), (0.5, 0.8, 0), (0.6, 0.7, 0)])


@pytest.mark.parametrize("classes", [0, 200])
def test_the_figure_is_bounded(classes):
    events = table(*((0, 1, str(number)) for number in range(classes)))
    figure = plot_events(Waveform(np.zeros(1), 1), events, [])
    assert len(figure.axes[1].get_yticks()) == min(classes, MOST_LANES)
