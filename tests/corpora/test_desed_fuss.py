from pathlib import Path

import pytest

from sedsep.corpora import desed, desed_fuss, fuss
from sedsep.errors import UserError

LIST = "FUSS_DESED_2_validation_mixture_bg_fg_list.txt"
FAR = "/home/audio/desed/dataset/audio/train/synthetic21_train/soundscapes"
MIXTURE = "FUSS_mixture:/home/fuss/ssdata//validation/example00002.wav"


@pytest.fixture
def pools(root, disk):
    disk.soundscapes(root, "train/synthetic21_train", 5, stems=3)
    disk.soundscapes(root, "validation/synthetic21_validation", 1)
    disk.fuss(root / "ssdata", "validation", 4)
    return *desed.read_sets(root), *fuss.read_sets(root)


def test_each_pool_is_used_up_before_it_is_reshuffled(pools):
    soundscapes, _, mixtures = pools
    paired = desed_fuss.pair_sets(soundscapes, mixtures, "paired", ["train"], clips=24, seed=1)
    assert (len(paired.clips), paired.info.family) == (24, "paired")
    assert set(paired.stems[paired.stems.role == "foreground"].label) == {"Kettle"}
    for role, size in (("background", 3), ("other", 4)):
        firsts = paired.stems[paired.stems.role == role].drop_duplicates("filename")
        drawn = [Path(path).parent.name for path in firsts.path]
        rounds = [tuple(drawn[start : start + size]) for start in range(0, 24, size)]
        assert {len(set(each)) for each in rounds} == {len(set(drawn))} == {size}
        assert len(set(rounds)) > 1


def test_pairs_follow_from_the_seed(pools):
    first, again, other = (
        desed_fuss.pair_sets(pools[0], pools[2], "paired", ["train"], 7, seed).stems
        for seed in (1, 1, 2)
    )
    assert first.equals(again) and not first.equals(other)


def test_soundscapes_without_stems_cannot_be_paired(pools):
    with pytest.raises(UserError, match="No clip of synthetic_validation has stems"):
        desed_fuss.pair_sets(pools[1], pools[2], "paired", ["test"], 1, 0)


def test_a_list_from_another_machine(pools, root, disk):
    stems = f"FG_DSD:{FAR}/0_events/foreground0_Kettle_nOn_nOff.wav"
    stems += f"\tBG_DSD:{FAR}/0_events/background0_sins.wav"
    lines = [f"000000\t{MIXTURE}\t{stems}", f"000001\t{MIXTURE}"]
    lines.append(f"000002\t{MIXTURE}\tBG_DSD:{FAR}/4_events/background0_sins.wav")
    disk.write(root / LIST, "\n".join(lines))
    (paired,) = desed_fuss.read_lists(root, root, root)
    assert (paired.name, paired.info.uses) == ("paired_validation", ("validation", "test"))
    first = paired.stems[paired.stems.filename == "000000.wav"]
    assert list(first.role) == ["other"] * 3 + ["foreground", "background"]
    assert list(first.label) == [""] * 3 + ["Kettle", "sins"]
    assert all(Path(path).is_relative_to(root) for path in paired.stems.path)
    assert (len(paired.clips), list(paired.left_out.filename)) == (2, ["000002.wav"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"000000 {MIXTURE}", "separated by tabs"),
        ("000000\tFUSS_mixture:example00009.wav", "example00009.wav is not in"),
        ("000000\tDog:a.wav", "starts with none of"),
        ("000000\tFG_DSD:a.wav", "not named like"),
    ],
)
def test_a_bad_line_is_named(pools, root, disk, line, cause):
    disk.write(root / LIST, f"\n{line}\n")
    with pytest.raises(UserError, match=rf"list\.txt:2: .*{cause}"):
        desed_fuss.read_lists(root, root, root)
