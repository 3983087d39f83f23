import random

import pytest

from sedsep.downloads.fetch import fetch
from sedsep.errors import UserError

BODY = random.Random(0).randbytes(1 << 20)


@pytest.fixture
def get(server, tmp_path):
    """Fetches BODY, with `begun` left by an earlier run, and returns the ranges asked for."""
    server.files["a.zip"] = BODY

    def get(*faults, begun=None):
        if begun:
            (tmp_path / "a.zip.part").write_bytes(begun)
        server.faults, server.requests = list(faults), []
        fetch(f"{server.url}/a.zip", tmp_path / "a.zip")
        assert [path.read_bytes() for path in tmp_path.iterdir()] == [BODY]
        return [wanted for _, wanted in server.requests]

    return get


def test_a_broken_connection_is_resumed_for_as_long_as_it_gets_further(get):
    starts = [None, *(f"bytes={kilobytes * 1024}-" for kilobytes in (512, 768, 896, 960))]
    assert get("cut", "cut", "cut", "cut") == starts


@pytest.mark.parametrize(
    ("faults", "begun", "ranges"),
    [
        (["no ranges"], BODY[:9], ["bytes=9-"]),
        (["wrong range"], BODY[:9], ["bytes=9-", None]),
        ([503, 429], BODY[:9], ["bytes=9-"] * 3),
        ([], BODY, [f"bytes={len(BODY)}-"]),
        ([], BODY + b"!", [f"bytes={len(BODY) + 1}-", None]),
    ],
    ids=["ignored", "misplaced", "busy", "complete", "too long"],
)
def test_going_on_from_an_earlier_run(get, faults, begun, ranges):
    assert get(*faults, begun=begun) == ranges


@pytest.mark.parametrize(
    ("faults", "cause"), [(["page"], "a web page"), ([404], "404"), ([500] * 3, "500.*byte 9")]
)
def test_a_failure_is_named_and_loses_nothing(get, faults, cause):
    with pytest.raises(UserError, match=cause):
        get(*faults, begun=BODY[:9])
    assert get() == ["bytes=9-"]


def test_a_file_that_cannot_be_unpacked_for_want_of_space_is_not_fetched(get, free_space):
    free_space(1_500_000)
    with pytest.raises(UserError, match=r"needs at least 2\.10MB, but only 1\.50MB"):
        get()
