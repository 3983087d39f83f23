from itertools import permutations

import numpy as np
import pytest
from pytest import approx

from sedsep.scoring.separation import SeparationResult, score_mixture, si_snr, si_snr_improvement


def by_projection(reference, estimate):
    target = (estimate @ reference) / (reference @ reference) * reference
    return 10 * np.log10(np.sum(target**2) / np.sum((estimate - target) ** 2))


def signals(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 2000))


def test_si_snr_ignores_scale_and_is_bounded():
    source, noise = signals(2)
    estimate = source + 0.1 * noise
    assert si_snr(source, -3 * estimate) == approx(by_projection(source, estimate), abs=1e-4)
    assert si_snr(source, [source, 0 * source]) == approx([80, -80])


@pytest.mark.parametrize("seed", range(5))
def test_the_best_of_all_permutations_is_found(seed):
    references = signals(3, seed)
    estimates = np.random.default_rng(seed).uniform(0.2, 1, (4, 3)) @ references
    best = max(
        sum(map(by_projection, references, estimates[list(slots)]))
        for slots in permutations(range(4), 3)
    )
    unprocessed = sum(by_projection(source, references.sum(0)) for source in references)
    record = score_mixture(np.vstack([references, np.zeros(2000)]), estimates)
    assert SeparationResult([record]).metrics["msi"] == approx((best - unprocessed) / 3, abs=1e-4)


@pytest.mark.parametrize("slots", [1, 4])
def test_a_missed_source_costs_except_by_the_official_convention(slots):
    references = signals(2)
    estimates = np.zeros((slots, 2000))
    estimates[0] = references.sum(0)
    metrics = SeparationResult([score_mixture(references, estimates)]).metrics
    assert metrics["msi"] == approx(-40, abs=1)
    assert metrics["msi_official"] == approx(0, abs=1e-6)
    assert metrics["under_separation"] == 1
    assert "single_source_si_snr" not in metrics


def test_fixed_slots_are_not_permuted():
    references = signals(2)
    assert (si_snr_improvement(references, references[::-1], references.sum(0)) < -10).all()


def test_intervals_and_difference():
    def result(noise):
        mixtures = [signals(1 + seed % 3, seed) for seed in range(12)] + [np.zeros((1, 2000))]
        return SeparationResult(score_mixture(m, m + noise * signals(1, 99)) for m in mixtures)

    better, worse = result(0.1), result(1.0)
    low, high = better.intervals()["single_source_si_snr"]
    assert low < better.metrics["single_source_si_snr"] < high
    gap = better.difference(worse)["msi"]
    assert 19 < gap.low < gap.value < gap.high < 21
