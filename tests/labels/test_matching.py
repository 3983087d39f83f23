import pytest

from sedsep.errors import UserError
from sedsep.labels.matching import match_names


@pytest.mark.parametrize(
    ("name", "recordings", "expected"),
    [
        ("a.wav", ["a.WAV", "a.wav", "x/a.wav"], "a.wav"),
        ("a", ["a.WAV", "x/a.wav"], "a.WAV"),
        ("a.wav", ["a.flac", "a.WAV"], "a.WAV"),
        ("a.wav", ["a.flac"], "a.flac"),
        ("Y_1.000_2.000", ["Y_1.000_2.500.wav", "Y_1.000_2.000.wav"], "Y_1.000_2.000.wav"),
        (".\\siteA\\1.wav", ["siteA/1.wav", "siteB/1.wav"], "siteA/1.wav"),
        ("caf\u00e9", ["cafe\u0301.wav"], "cafe\u0301.wav"),
        ("1.wav", ["siteA/1.wav", "siteA/11.wav"], "siteA/1.wav"),
        ("D:\\field\\siteA\\1.wav", ["1.wav", "siteA/1.wav", "siteB/1.wav"], "siteA/1.wav"),
        ("siteA/1.wav", ["siteB/1.wav"], None),
        ("A.wav", ["a.wav"], None),
    ],
)
def test_match(name, recordings, expected):
    assert match_names([name], recordings) == ({name: expected} if expected else {})


@pytest.mark.parametrize(
    ("names", "recordings", "message"),
    [
        (["1"], ["siteA/1.wav", "siteB/1.wav"], "siteA/1.wav or siteB/1.wav"),
        (["1.wav"], ["siteA/1.wav", "siteB/1.flac"], "siteA/1.wav or siteB/1.flac"),
        (["a"], ["a.wav", "a.flac"], "a.wav or a.flac"),
        (["siteA/1.wav", "siteB/1.wav"], ["1.wav"], "siteA/1.wav and siteB/1.wav"),
    ],
)
def test_ambiguity_names_the_candidates(names, recordings, message):
    with pytest.raises(UserError, match=message):
        match_names(names, recordings)


def test_a_recording_with_its_own_name_takes_no_longer_one():
    assert match_names(["old/1.wav", "1", "1.wav"], ["1.wav"]) == {"1": "1.wav", "1.wav": "1.wav"}


def test_a_pasted_no_break_space_is_a_space():
    assert match_names(["a\xa0b.wav"], ["a b.wav"]) == {"a\xa0b.wav": "a b.wav"}
