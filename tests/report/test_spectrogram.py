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
from sedsep.report.spectrogram_pages import plot_pages, save_pages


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
    figure = plot_events(Waveform(np.zeros(1), 50), events, [])
    assert len(figure.axes[1].get_yticks()) == min(classes, MOST_LANES)


def test_pages_show_every_event_where_it_sounds(tmp_path):
    waveform = np.zeros(4000 * 95, np.float32)
    waveform[4000 * 47 :][:400] = np.hanning(400) * np.sin(np.arange(400) * np.pi / 4)
    events = table((47, 47.1, "a"), (59, 61, "b"), (94, 95, "a"))
    pages = dict(plot_pages(Waveform(waveform, 4000), events, ["a", "b"], "pond", 5, 2000))
    assert list(pages) == [45, 60, 90]
    assert [axes.get_xlim() for axes in pages[45].axes[1::2]] == [(45, 50), (50, 55), (55, 60)]
    (image,) = pages[45].axes[0].images
    band, column = np.array(np.unravel_index(image.get_array().argmax(), image.get_shape()))
    assert image.get_extent() == [45, 50, 0, 1]
    assert 45 + 5 * column / image.get_shape()[1] == pytest.approx(47.05, abs=0.02)
    assert band / (image.get_shape()[0] - 1) == 0.5
    assert [label.get_text() for label in pages[60].axes[1].get_yticklabels()] == ["b"]
    for name in ("00h00m15s.png", "notes.png"):
        (tmp_path / name).touch()
    save_pages(tmp_path, iter([(90, pages[90])]))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["00h01m30s.png", "notes.png"]
