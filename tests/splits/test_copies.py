import numpy as np
import pytest
import soundfile
import soxr

from sedsep.splits.copies import find_originals
from sedsep.splits.fingerprints import pack, similar_pairs

RATE = 22050


def song(seed, seconds=2.0, pitch=900, noise=0.01):
    """The same loud call at the same times, over a background that depends on `seed`."""
    time = np.arange(round(seconds * RATE)) / RATE
    call = np.sin(2 * np.pi * pitch * time) * np.sin(2 * np.pi * time).clip(0)
    return 0.3 * call + noise * np.random.default_rng(seed).normal(size=len(time))


@pytest.fixture
def write(tmp_path):
    def write(name, samples, rate=RATE):
        soundfile.write(tmp_path / name, soxr.resample(samples, RATE, rate), rate)
        return (str(tmp_path / name),)

    return write


@pytest.mark.parametrize("seconds", [0.4, 40])
def test_copies_are_found_by_their_sound_and_look_alikes_are_not(write, seconds):
    samples = song(0, seconds)
    copies = [
        write("x.wav", samples),
        write("x.mp3", samples),
        write("x.ogg", samples),
        write("quiet.flac", 0.1 * samples, 8000),
        write("inverted.wav", -samples, 48000),
        write("delayed.wav", np.pad(samples, (1105, 400))),
        write("part1.wav", samples - song(7, seconds, 400))
        + write("part2.wav", song(7, seconds, 400)),
    ]
    others = [write(f"{seed}.wav", song(seed, seconds)) for seed in (1, 2)]
    others.append(write("other call.wav", song(0, seconds, pitch=1300)))
    found = find_originals(copies + others)
    assert [found[each] for each in copies + others] == [copies[0]] * len(copies) + others


def test_sounds_above_the_fingerprints_band_are_told_apart(write):
    time = np.arange(RATE // 2) / RATE
    beeps = [write(f"{hz}.wav", 0.5 * np.cos(2 * np.pi * hz * time)) for hz in (6000, 7000, 8000)]
    copy = write("copy.wav", 0.5 * np.cos(2 * np.pi * 6000 * time))
    assert list(find_originals([*beeps, copy]).values()) == [*beeps, beeps[0]]


def test_silence_is_no_copy_but_a_nearly_silent_stem_can_be(write):
    stem = np.zeros(30 * RATE)
    silent = [write("a.wav", stem), write("b.wav", stem)]
    stem[6 * RATE : 7 * RATE] = song(0, 1)
    sparse = [write("c.wav", stem), write("d.wav", stem)]
    assert list(find_originals(silent + sparse).values()) == [*silent, sparse[0], sparse[0]]


def test_the_search_finds_planted_pairs_without_comparing_all():
    random = np.random.default_rng(0)
    bits = random.integers(0, 2, (10_000, 256), dtype=np.uint8)
    bits[-100:] = bits[:100] ^ (random.random((100, 256)) < 0.1)
    pairs = similar_pairs([pack(10, np.packbits(row).tobytes()) for row in bits], 48)
    assert sorted(zip(pairs["first"], pairs["second"], strict=True)) == [
        (index, 9900 + index) for index in range(100)
    ]


@pytest.mark.parametrize("corpus", ["bengalese-finch", "circor-heart"])
def test_real_recordings_of_one_kind_are_not_joined(shared_data, corpus):
    paths = sorted((shared_data / "recordings" / corpus / "audio").iterdir())[:60]
    found = find_originals((str(path),) for path in paths)
    assert len(set(found.values())) == 60
