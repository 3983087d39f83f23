import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sedsep.errors import UserError
from sedsep.labels.events import EVENT_COLUMNS, no_events
from sedsep.labels.reading import read_labels
from sedsep.labels.writing import FORMATS, PER_RECORDING, format_events, write_events

NAMES = ["-4gq_0_10.wav", "=x.wav", "a.flac", "a.wav", "siteA/é 1.WAV", "siteB/é 1.WAV"]
EVENTS = pd.DataFrame(
    [["-4gq_0_10.wav", 0.00001, 1.5, "=1+1", 0.75]], columns=[*EVENT_COLUMNS, "confidence"]
)

awkward = st.sampled_from(["NA", "1", "007", "-", "'=a", '"a" b', "a,b;c", "@x", "\\", "end", "鳥"])
typed = st.text("ab1 ,;|.'\"=+-@#é", min_size=1).filter(lambda t: t == " ".join(t.split()))
times = st.lists(st.floats(0, 1e6), min_size=2, max_size=2).map(sorted)
event = st.tuples(st.sampled_from(NAMES), times, awkward | typed, st.floats(0, 1))


@pytest.mark.parametrize("format", FORMATS)
@given(rows=st.lists(event, min_size=1, max_size=8))
def test_what_is_written_reads_back_equal(tmp_path_factory, format, rows):
    rows = sorted([name, *span, label, score] for name, span, label, score in rows)
    events = pd.DataFrame(rows, columns=EVENTS.columns)
    path = tmp_path_factory.mktemp(format) / "out"
    write_events(path, events, NAMES, format)
    labels = read_labels(path)
    assert labels.filenames == NAMES
    kept = events if format in ("raven", "json") else events[EVENT_COLUMNS]
    pd.testing.assert_frame_equal(labels.events, kept, check_exact=True)


@pytest.mark.parametrize("name", ["a.tsv", "a.txt", "a.Table.1.selections.txt", "a.json"])
def test_a_recording_without_events_reads_back(tmp_path, name):
    write_events(tmp_path / name, no_events(), ["a"])
    labels = read_labels(tmp_path / name)
    assert (labels.kind, labels.filenames, len(labels.events)) == ("strong", ["a"], 0)


def test_desed_table_guards_formulas_but_not_plain_names():
    assert format_events(EVENTS, ["quiet.wav", "-1+cmd|a.wav"], "tsv").splitlines() == [
        "filename\tonset\toffset\tevent_label",
        "quiet.wav\t\t\t",
        "'-1+cmd|a.wav\t\t\t",
        "-4gq_0_10.wav\t0.00001\t1.5\t'=1+1",
    ]


def test_raven_table_has_ravens_own_columns(shared_data):
    real = next((shared_data / "label-files" / "raven").glob("*02*"))
    ours = pd.read_csv(io.StringIO(format_events(EVENTS, [], "raven")), sep="\t")
    assert list(ours)[:7] == list(pd.read_csv(real, sep="\t"))[:7]
    assert ours.iloc[0].tolist()[:7] == [1, "Spectrogram 1", 1, 0.00001, 1.5, 0, 4000]


def test_tables_stay_in_their_folder_and_apart(tmp_path):
    names = ["../a.wav", "/x/a.wav", "x/a.wav", "x/A.wav", "C:\\x\\a.wav", ".a.wav"]
    write_events(tmp_path / "out", no_events(), names, "audacity")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len({name.lower() for name in read_labels(tmp_path / "out").filenames}) == len(names)


@pytest.mark.parametrize(
    ("name", "format", "message"),
    [("a.txt", None, "Give an output folder"), ("a.csv", None, "--format"), ("", "tsv", "folder")],
)
def test_an_unfit_path_is_refused(tmp_path, name, format, message):
    with pytest.raises(UserError, match=message):
        write_events(tmp_path / name, EVENTS, NAMES, format)
    assert not list(tmp_path.iterdir())


odd_stems = st.text("ab1 #`'\"=-,;|[{é鳥\t\\", min_size=1, max_size=6)
odd_names = odd_stems.map("{}.wav".format) | st.sampled_from(
    ["Total", "# take 1", "007", "filename", "a\nb.wav", "a\rb.wav", "[]", "a.b", "NA"]
)
odd_labels = awkward | typed | st.sampled_from(["x.wav", "[noise]", "0.25", "onset", "Cue", "s"])


@pytest.mark.parametrize("format", FORMATS)
@given(names=st.lists(odd_names, max_size=4, unique=True), data=st.data())
def test_odd_names_and_empty_recordings_read_back(tmp_path_factory, format, names, data):
    if format in PER_RECORDING:
        # These name a file after each recording, in which a backslash would be a folder.
        names = sorted({name.replace("\\", "_") for name in names}) or ["a.wav"]
    spans = st.lists(st.tuples(times, odd_labels, st.floats(0, 1)), max_size=2)
    rows = [[name, *span, *rest] for name in names for span, *rest in data.draw(spans)]
    path = tmp_path_factory.mktemp(format) / "out"
    write_events(path, pd.DataFrame(rows, columns=EVENTS.columns), names, format)
    labels = read_labels(path)
    assert sorted(labels.filenames) == sorted(names)
    width = 5 if format in ("raven", "json") else 4
    assert sorted(labels.events.to_numpy().tolist()) == sorted(row[:width] for row in rows)
