"""Sources for whole recordings, at their own rate and length."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sedsep.audio.files import resample
from sedsep.audio.recording import Recording
from sedsep.detection.scaling import Scaling, background_level
from sedsep.features.logmel import SILENCE_DB
from sedsep.inference.detecting import Scored, in_groups
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.tracking import TINY, SlotTracker
from sedsep.inference.windows import CrossFade, Window, Windowing, join

ENERGY_SAMPLES = 256
LEAKAGE_DB = 30.0
FAIR_SHARE = 0.1

_Result = tuple[np.ndarray, np.ndarray | None]
"""A clip's sources `[slot, sample]` and, if asked for, their scores `[slot, frame, class]`."""


def separate_recordings(
    pipeline: Pipeline, recordings: Sequence[Recording], with_events: bool
) -> Iterator["Separation"]:
    """Each recording's separation, which must be read before the next is taken."""
    assert pipeline.separator is not None
    network = partial(_separate_clips, pipeline, with_events)
    return separate_with(pipeline, recordings, network, pipeline.separator.slots.permuted)


def separate_with(
    pipeline: Pipeline,
    recordings: Sequence[Recording],
    network: Callable[[Tensor], Iterable[_Result]],
    permuted: Sequence[range],
) -> Iterator["Separation"]:
    """`network` separates a batch of clips, and may swap its slots within `permuted`."""
    streams = Windowing(pipeline).run(recordings, network, "Separating")
    for windows, recording in zip(streams, recordings, strict=True):
        yield Separation(pipeline, windows, recording.sample_rate, permuted)


class Separation:
    def __init__(
        self,
        pipeline: Pipeline,
        windows: Iterable[tuple[Window, _Result]],
        sample_rate: int,
        permuted: Sequence[range],
    ) -> None:
        self._pipeline, self._windows, self._sample_rate = pipeline, windows, sample_rate
        self._scores: list[tuple[int, np.ndarray]] = []
        self._energies: list[tuple[int, np.ndarray]] = []
        self._permuted, self._seconds = permuted, 0.0

    def blocks(self) -> Iterator[np.ndarray]:
        """`[slot, sample]`, from the recording's start to its end. The slots sum to it."""
        tracker, fade = None, CrossFade()
        model_rate = self._pipeline.description.sample_rate
        for window, (at_model_rate, scores) in self._windows:
            sources = restore(at_model_rate, model_rate, window.samples, self._sample_rate)
            tracker = tracker or SlotTracker(len(sources), self._permuted)
            order = tracker.order(fade.overlap(window.start), sources, at_model_rate)
            if scores is not None:
                self._scores.append((window.frame, scores[order].transpose(0, 2, 1)))
                energies = _energies(at_model_rate, scores.shape[1], self._pipeline.frame_samples)
                self._energies.append((window.frame, energies[order]))
            self._seconds = window.stop / self._sample_rate
            yield fade.add(window.start, sources[order])
        yield fade.tail

    def events(self) -> pd.DataFrame:
        """Once `blocks` has ended: the events in each `source`, which counts from 1."""
        tables = []
        for slot in range(len(self._scores[0][1])):
            scores = join((frame, piece[slot].copy()) for frame, piece in self._scores)
            (group,) = in_groups(self._pipeline, [("", Scored(scores, self._seconds))])
            events = self._pipeline.postprocessing.detect(group)
            tables.append(events.assign(filename=slot + 1).rename(columns={"filename": "source"}))
        return pd.concat(tables, ignore_index=True)

    def class_shares(self) -> list[dict[str, float]]:
        """Once `blocks` has ended: for each slot, its classes with its share of each one's energy.

        The class that lasts longest in the slot comes first.
        """
        energies = join((frame, piece.copy()) for frame, piece in self._energies)
        return class_shares(self.events(), energies, self._pipeline.frame_seconds)


def class_shares(
    events: pd.DataFrame, energies: np.ndarray, frame_seconds: float
) -> list[dict[str, float]]:
    """From the `events` of each `source` and its `energies` `[slot, frame]`.

    A detector also finds an event in what leaks of it into other slots. A slot is listed for a
    class only if it holds a fair share of at least one of its events.
    """
    listed = []
    for label, own in events.groupby("event_label"):
        slots = own["source"].to_numpy(int) - 1
        starts = (own["onset"].to_numpy(float) / frame_seconds).astype(int)
        stops = np.ceil(own["offset"].to_numpy(float) / frame_seconds).astype(int)
        spans = [(slot, slice(*span)) for slot, *span in zip(slots, starts, stops, strict=True)]
        held = np.zeros(energies.shape)
        for span in spans:
            held[span] = energies[span]
        in_all = held.sum(0)
        holders = {s for s, span in spans if held[s, span].sum() > FAIR_SHARE * in_all[span].sum()}
        for slot in holders:
            frames = (stops - starts)[slots == slot].sum()
            listed.append((-frames, label, slot, float(held[slot].sum() / in_all.sum())))
    shares: list[dict[str, float]] = [{} for _ in energies]
    for _, label, slot, share in sorted(listed):
        shares[slot][label] = share
    return shares


def _energies(sources: np.ndarray, frames: int, frame_samples: int) -> np.ndarray:
    """`[slot, sample]` to `[slot, frame]`."""
    missing = max(frames * frame_samples - sources.shape[1], 0)
    padded = np.pad(sources, [(0, 0), (0, missing)])[:, : frames * frame_samples]
    by_frame = padded.reshape(len(sources), frames, -1)
    return np.einsum("sft,sft->sf", by_frame, by_frame)


def restore(
    at_model_rate: np.ndarray, rate: int, mixture: np.ndarray, mixture_rate: int
) -> np.ndarray:
    """Bring sources `[slot, sample]` to the rate and length of `mixture`, and make them sum to it.

    The part of the mixture above the model's band is shared among the sources, in proportion to
    their high-frequency energy at each moment.
    """
    if rate == mixture_rate:
        return at_model_rate[:, : len(mixture)]
    steps = math.ceil((len(mixture) + 1) * rate / mixture_rate / ENERGY_SAMPLES)
    wanted = steps * ENERGY_SAMPLES
    at_model_rate = np.pad(
        at_model_rate[:, :wanted], [(0, 0), (0, max(0, wanted - at_model_rate.shape[1]))]
    )
    sources = resample(at_model_rate.T, rate, mixture_rate).T
    slopes = np.diff(at_model_rate.reshape(len(at_model_rate), steps, -1))
    energies = np.einsum("sbt,sbt->sb", slopes, slopes) + TINY
    shares = _interpolated(energies / energies.sum(0), sources.shape[1])[:, : len(mixture)]
    sources = sources[:, : len(mixture)]
    shares *= mixture - sources.sum(0)
    sources += shares
    return sources


def _interpolated(steps: np.ndarray, samples: int) -> np.ndarray:
    """`[slot, step]` to `[slot, sample]`, by linear interpolation between the steps' centres."""
    centres = np.linspace(0, samples, 2 * steps.shape[1] + 1)[1::2].astype(int)
    knots = np.pad(steps, [(0, 0), (1, 1)], "edge")
    starts = np.append(0, centres)
    lengths = np.diff(starts, append=samples)
    elapsed = (np.arange(samples) - starts.repeat(lengths)).astype(np.float32)
    lines = (np.diff(knots) / lengths.clip(min=1).astype(np.float32)).repeat(lengths, axis=1)
    lines *= elapsed
    lines += knots[:, :-1].repeat(lengths, axis=1)
    return lines


def _separate_clips(pipeline: Pipeline, with_events: bool, clips: Tensor) -> Iterable[_Result]:
    sources = pipeline.separate(clips)
    if not with_events:
        return [(each, None) for each in sources.cpu().numpy()]
    scores = source_scores(pipeline, clips, sources).take(pipeline.scored_indices, axis=-1)
    return zip(sources.cpu().numpy(), scores, strict=True)


@torch.inference_mode()
def source_scores(pipeline: Pipeline, clips: Tensor, sources: Tensor) -> np.ndarray:
    """What the detector finds in each source, of all its classes: `[clip, slot, frame, class]`."""
    assert pipeline.separator is not None
    features, *embeddings = pipeline.detector_inputs(torch.cat([clips.unsqueeze(1), sources], 1))
    if pipeline.description.scores_each_signal:
        return pipeline.signal_scores(features, *embeddings)[:, 1:]
    # These detectors take a mixture with its sources, so each source is given as its own mixture.
    kept, scores = pipeline.separator.slots.kept, []
    for slot, source in enumerate(features[:, 1:].unbind(1)):
        silence = torch.full_like(source, SILENCE_DB)
        signals = [source, *(source if other == slot else silence for other in kept)]
        own = (each[:, 1 + slot :] for each in embeddings)
        scores.append(pipeline.signal_scores(torch.stack(signals, 1), *own))
    # Each input is scaled to full level, so mute the slots that hold nothing but faint leakage.
    assert pipeline.detector is not None
    is_audible = _is_audible(features, pipeline.detector.config.scaling)
    return np.concatenate(scores, axis=1) * is_audible.cpu().numpy()


def _is_audible(features: Tensor, scaling: Scaling) -> Tensor:
    """Whether each source of `[clip, signal, frame, mel]`, mixture first, is more than leakage."""
    peaks = features.amax(3, keepdim=True)
    if scaling == "background":
        # Frame by frame, so that one loud sound does not mute the slots of quiet ones.
        least = (peaks[:, :1] - LEAKAGE_DB).maximum(background_level(peaks))
    else:
        least = peaks[:, :1].amax(2, keepdim=True) - LEAKAGE_DB
    return (peaks[:, 1:] > least).any(2, keepdim=True)
