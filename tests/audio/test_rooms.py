import numpy as np
import pytest

from sedsep.audio.rooms import room_response


@pytest.mark.parametrize(("decay", "direct_db", "rate"), [(0.3, 10, 16000), (1.2, -5, 48000)])
def test_a_response_has_the_decay_and_ratio_asked_for(decay, direct_db, rate):
    energy = room_response(decay, direct_db, rate, np.random.default_rng(0)) ** 2
    assert energy.sum() == pytest.approx(1, rel=1e-4)
    assert 10 * np.log10(energy[0] / energy[1:].sum()) == pytest.approx(direct_db, abs=0.01)
    schroeder = 10 * np.log10(np.cumsum(energy[:0:-1])[::-1] / energy[1:].sum())
    t20 = 3 * (np.argmax(schroeder < -25) - np.argmax(schroeder < -5)) / rate
    assert t20 == pytest.approx(decay, rel=0.05)
