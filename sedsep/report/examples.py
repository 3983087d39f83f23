"""Clips to look at and listen to, small enough to embed in a page."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import soundfile

from sedsep.audio.files import resample
from sedsep.audio.recording import Waveform
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.report.charts import data_uri, render
from sedsep.report.spectrogram import plot_events

MOST_SOURCES = 6
MOST_SECONDS = 20
# MP3 plays in every browser, but only at certain rates.
MP3_RATES = (8000, 16000, 22050, 32000)
PEAK = 0.8


@dataclass(frozen=True)
class Example:
    title: str
    note: str
    picture: str
    players: dict[str, str]
    """Data URIs, by their name."""


@dataclass(frozen=True)
class Examples:
    title: str
    note: str
    clips: Sequence[Example]


def extremes(scores: pd.Series, each: int) -> list[tuple[str, int]]:
    """Up to `each` best and worst of the index, none twice. Earlier ones win ties."""
    best = scores.nlargest(min(each, (len(scores) + 1) // 2)).index
    worst = scores.drop(best).nsmallest(each).index
    return [*(("Best", clip) for clip in best), *(("Worst", clip) for clip in worst)]


def make_example(
    title: str,
    note: str,
    mixture: np.ndarray,
    sources: np.ndarray,
    sample_rate: int,
    events: tuple[pd.DataFrame, pd.DataFrame] | None = None,
) -> Example:
    """`mixture` is `[sample]`, `sources` `[source, sample]`, and `events` detected, then true."""
    sources = np.asarray(sources, np.float32)
    loudest = np.sort(np.argsort(-np.vecdot(sources, sources))[:MOST_SOURCES])
    signals = {"Mixture": mixture} | {f"Source {slot + 1}": sources[slot] for slot in loudest}
    if len(sources) > MOST_SOURCES:
        note += f" Players are for the {MOST_SOURCES} loudest of {len(sources)} sources."
    if len(mixture) > MOST_SECONDS * sample_rate:
        note += f" Players hold the first {MOST_SECONDS} seconds."
    picture = _picture(Waveform(mixture, sample_rate), events)
    return Example(title, note, picture, players(signals, sample_rate))


def players(signals: Mapping[str, np.ndarray], sample_rate: int) -> dict[str, str]:
    """At one gain, so that a quiet clip can be heard and an empty source stays quiet."""
    rate = next((rate for rate in MP3_RATES if rate >= sample_rate), MP3_RATES[-1])
    heard = [resample(s[: MOST_SECONDS * sample_rate], sample_rate, rate) for s in signals.values()]
    gain = PEAK / max(1e-6, *(np.abs(signal).max() for signal in heard))
    return {name: _mp3(gain * signal, rate) for name, signal in zip(signals, heard, strict=True)}


def _mp3(waveform: np.ndarray, sample_rate: int) -> str:
    file = io.BytesIO()
    soundfile.write(file, waveform, sample_rate, format="MP3", compression_level=0.6)
    return data_uri("audio/mpeg", file.getvalue())


def _picture(recording: Waveform, events: tuple[pd.DataFrame, pd.DataFrame] | None) -> str:
    if events:
        labels = sorted({label for table in events for label in table["event_label"]})
        figure = plot_events(recording, events[0], labels, truth=events[1])
    else:
        figure = plot_events(recording, pd.DataFrame(columns=EVENT_COLUMNS), [])
        figure.axes[1].set(frame_on=False)
    picture = render(figure, "jpeg", pil_kwargs={"quality": 80, "subsampling": 0})
    return data_uri("image/jpeg", picture)
