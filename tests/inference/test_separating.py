import numpy as np
import pytest
import torch

import sedsep
from sedsep.inference.separating import _is_audible


def slots_of(sources, stems):
    """The slot that holds each stem, whole and alone."""
    errors = np.array(
        [[np.mean((s - stem) ** 2) / np.mean(stem**2) for s in sources] for stem in stems]
    )
    assert errors.min(1).max() < 1e-3
    return list(errors.argmin(1))


@pytest.mark.parametrize("rate", [8000, 7001, 44100])
@pytest.mark.parametrize("seconds", [0.1, 2, 2.001, 9.3])
def test_sources_keep_their_slots_and_sum_to_the_input(separator, tones, rate, seconds):
    stems = [tones([(0, seconds, pitch)], seconds, rate) for pitch in ("low", "middle", "high")]
    stems[1] *= 0.1
    sources = sedsep.load(separator).separate(sum(stems), rate)
    assert sources.shape == (4, len(stems[0])) and sources.dtype == np.float32
    assert len(set(slots_of(sources, stems))) == 3
    np.testing.assert_allclose(sources.sum(0), sum(stems), atol=1e-5)


def test_a_source_that_pauses_comes_back_to_its_slot(separator, tones):
    # Windows overlap from 1.6 to 2 s, 3.2 to 3.6 s, and so on, where only `low` ever sounds.
    starts = 0.6 + 1.6 * np.arange(10)
    stems = [
        tones([(0, 9, "low")], 16),
        tones([(start, start + 0.5, "middle") for start in starts], 16),
        tones([(start, start + 0.5, "high") for start in starts[2::3]], 16),
    ]
    assert len(set(slots_of(sedsep.load(separator).separate(sum(stems), 8000), stems))) == 3


def test_slots_with_a_role_are_not_swapped(make_model, tones):
    task = [
        {"takes": ["background"]},
        {"takes": ["foreground", "other"], "by": "stem", "slots": 3, "kept": True},
    ]
    stems = [tones([(3.7, 7, "low")], 7), tones([(0, 3, "high")], 7)]
    model = sedsep.load(make_model("separator", separator={"task": task}))
    assert slots_of(model.separate(sum(stems), 8000), stems)[0] == 0


def test_what_lies_above_the_band_goes_to_the_source_that_sounds(separator, tones):
    stems = [
        tones([(0.2, 1.8, "low"), (0.2, 1.8, 9000)], 5, 48000),
        tones([(2.5, 4.5, "high"), (2.5, 4.5, 15000)], 5, 48000),
    ]
    assert len(set(slots_of(sedsep.load(separator).separate(sum(stems), 48000), stems))) == 2


@pytest.mark.parametrize("samples", [1, 200000])
def test_silence_stays_silence(separator, samples):
    sources = sedsep.load(separator).separate(np.zeros(samples), 44100)
    np.testing.assert_array_equal(sources, np.zeros((4, samples)))


@pytest.mark.parametrize(
    "fusion",
    [
        {"integration": "late", "late_fusion": {}},
        {"integration": "early"},
        {"integration": "middle"},
    ],
)
def test_a_fused_model_finds_the_events_in_each_source(make_model, tones, fusion):
    events = [(0.3, 5.5, "low"), (2.4, 4.2, "high")]
    stems = [tones([event], 6, 16000) for event in events]
    model = sedsep.load(make_model("detector", "separator", **fusion))
    sources, table = model.separate_and_detect(sum(stems), 16000)
    table = table.sort_values("onset")
    assert list(table.source - 1) == slots_of(sources, stems)
    assert list(table.event_label) == ["low", "high"]
    np.testing.assert_allclose(table[["onset", "offset"]], [e[:2] for e in events], atol=0.05)


def test_a_loud_sound_does_not_mute_the_slot_of_a_quiet_one():
    mixture, quiet, leakage = features = torch.zeros(3, 20, 4)
    quiet[:], leakage[:] = -20, -40
    mixture[2:5], quiet[2:5] = 15, 14
    mixture[10], leakage[10] = 80, 40
    assert _is_audible(features[None], "background").flatten().tolist() == [True, False]
