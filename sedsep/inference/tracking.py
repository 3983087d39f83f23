"""Keeping each source in its slot from one window to the next."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from sedsep.separation.assignment import assign

SILENT = 1e-3
"""Below this share of the power of all slots, what a slot holds is leakage."""
FAINT = 1e-2
"""A source whose power in the overlap is below this share of its mean is pausing there."""
TIMBRE_WEIGHT = 0.3
SAME_TIMBRE = 0.5
"""Below this spectral similarity to every used slot, a source goes to an unused one."""
FORGETTING = 0.5
SPECTRUM_SAMPLES = 256
TINY = 1e-30


class SlotTracker:
    """Matches sources to slots by correlation in the overlap or, if silent there, by spectrum."""

    def __init__(self, slots: int, permuted: Sequence[range]) -> None:
        """Sources can change places only within each range of `permuted`."""
        self.permuted = permuted
        # `[slot, bin]`. A row's norm grows to 1 as the slot is used.
        self.timbres = np.zeros((slots, SPECTRUM_SAMPLES // 2 + 1))
        self._first_window: np.ndarray | None = None

    def order(
        self, before: np.ndarray, sources: np.ndarray, at_model_rate: np.ndarray
    ) -> np.ndarray:
        """Which of `sources` goes into each slot. All three are `[slot, sample]`.

        `before` is what the slots hold so far where `sources` begin. `at_model_rate` is `sources`
        before they were resampled.
        """
        order = np.arange(len(sources))
        if not self.permuted:
            return order
        if not before.size:
            # Many recordings have no second window, so compute these spectra only if one comes.
            self._first_window = at_model_rate
            return order
        if self._first_window is not None:
            self._remember(*_timbres(self._first_window))
            self._first_window = None
        timbres, activity = _timbres(at_model_rate)
        used = np.linalg.norm(self.timbres, axis=1, keepdims=True)
        similarity = (self.timbres @ timbres.T - SAME_TIMBRE * used) * activity.T
        costs = torch.from_numpy(-_correlations(before, sources) - TIMBRE_WEIGHT * similarity)
        for span in self.permuted:
            group = slice(span.start, span.stop)
            order[group] = span.start + assign(costs[None, group, group])[0].numpy()
        self._remember(timbres[order], activity[order])
        return order

    def _remember(self, timbres: np.ndarray, activity: np.ndarray) -> None:
        self.timbres += FORGETTING * activity * (timbres - self.timbres)


def _timbres(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit spectra `[slot, bin]`, and `[slot, 1]` how active each slot is, from 0 to 1."""
    spectra = _power_spectra(sources)
    powers = spectra.sum(1, keepdims=True)
    return np.sqrt(spectra / (powers + TINY)), powers / (powers + 10 * SILENT * powers.sum() + TINY)


def _correlations(before: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """`[slot, source]` over the overlap, falling to 0 where either is nearly silent there."""
    samples = before.shape[1]
    after = sources[:, :samples]
    old, new, whole = (
        np.einsum("st,st->s", part, part).astype(float) for part in (before, after, sources)
    )
    floor = SILENT * new.sum() + TINY
    new += FAINT * whole * samples / sources.shape[1]
    return np.einsum("st,nt->sn", before, after) / np.sqrt(np.outer(old + floor, new + floor))


def _power_spectra(sources: np.ndarray) -> np.ndarray:
    """`[slot, bin]`, summed over time."""
    frames = sliding_window_view(sources, SPECTRUM_SAMPLES, axis=1)[:, ::SPECTRUM_SAMPLES]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(SPECTRUM_SAMPLES).astype(np.float32)))
    return np.einsum("sfb,sfb->sb", magnitudes, magnitudes).astype(float)
