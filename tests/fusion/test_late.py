import numpy as np
import pytest

from sedsep.fusion.pooling import LateFusion

SCORES = np.random.default_rng(0).random((3, 5, 7, 2)).astype(np.float32)


@pytest.mark.parametrize(("p", "q"), [(1, 1), (2, 2), (0.5, 10), (10, 1)])
def test_fusion_is_equations_1_and_2(p, q):
    mixture, *sources = SCORES.astype(float).transpose(1, 0, 2, 3)
    separated = (sum(source**p for source in sources) / len(sources)) ** (1 / p)
    expected = ((mixture**q + separated**q) / 2) ** (1 / q)
    np.testing.assert_allclose(LateFusion(p=p, q=q).fuse(SCORES), expected, rtol=1e-5)


def test_small_scores_survive_large_exponents():
    fusion = LateFusion(p=100, q=100)
    np.testing.assert_allclose(fusion.fuse(SCORES * 1e-6), fusion.fuse(SCORES) * 1e-6, rtol=1e-4)
    assert not fusion.fuse(SCORES * 0).any()


def test_the_sources_count_by_their_weight():
    expected = 0.8 * SCORES[:, 0] + 0.2 * SCORES[:, 1:].mean(1)
    np.testing.assert_allclose(LateFusion(source_weight=0.2).fuse(SCORES), expected, rtol=1e-5)
