import io
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import guano
import numpy as np
import pandas as pd
import pytest
import soundfile

from sedsep.cli.main import main
from sedsep.counting.clock import Header, read_header, recording_start
from sedsep.counting.plot import plot_counts
from sedsep.counting.table import Recorded, count_events
from sedsep.errors import UserError

COLUMNS = ["filename", "onset", "offset", "event_label"]
RATE = 100


def record(path, seconds, comment=None, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        if comment:
            file.comment = comment
        file.write(np.zeros(seconds * RATE))
    if fields:
        metadata = guano.GuanoFile(str(path))
        for key, value in fields.items():
            metadata[key] = value
        metadata.write(make_backup=False)
    return path


@pytest.fixture
def count(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(rows, *words, status=0):
        table = pd.DataFrame(rows).reindex(columns=range(4))
        table.to_csv("found.tsv", sep="\t", header=COLUMNS, index=False)
        assert main(["count", "found.tsv", *words]) == status
        out, err = capsys.readouterr()
        return pd.read_csv(io.StringIO(out), sep="\t") if out else err

    return run


@pytest.mark.parametrize(
    "name",
    [
        "20240601_140505.WAV",
        "20240530_000000/24E144085F256D15_20240601_140505.WAV",
        "WALDEN_20240601_140505.wav",
        "ARIZONA-1_0+1_20240601$140505.wav",
        r"D:\20240530_000000\SMU01234_20240601_140505_000.wav",
    ],
)
def test_recorders_names(name):
    assert recording_start(name, Header()) == datetime(2024, 6, 1, 14, 5, 5)


@pytest.mark.parametrize(
    "name",
    [
        "pond.wav",
        "5E90A4D4.WAV",
        "20241301_140505.wav",
        "20240601_140505/a.wav",
        "20240601_140505T.WAV",
        "20240601_140505-20240602_140505.wav",
    ],
)
def test_no_time_is_guessed(name):
    with pytest.raises(UserError):
        recording_start(name, Header())


@pytest.mark.parametrize(
    ("zone", "offset"), [("UTC", "+00:00"), ("UTC-3:30", "-03:30"), ("UTC+10", "+10:00")]
)
def test_an_audiomoths_comment(tmp_path, zone, offset):
    comment = f"Recorded at 14:05:05 01/06/2024 ({zone}) by AudioMoth 24E144085F256D15 at low gain"
    header = read_header(record(tmp_path / "a.flac", 1, comment))
    assert header.start.isoformat() == f"2024-06-01T14:05:05{offset}"


def test_events_and_recordings_cross_midnight(count, tmp_path):
    record(tmp_path / "audio/a/20240601_235000.wav", 1200)
    record(tmp_path / "audio/b/20240603_120000.wav", 360)
    name = "a/20240601_235000.wav"
    rows = [(name, 590, 630, "owl"), (name, 620, 640, "owl"), (name, 600, 601, "fox")]
    table = count([*rows, ["b/20240603_120000.wav"]], "--audio", "audio", "--by", "day")
    assert table[["day", "event_label", "events", "active_seconds"]].to_numpy().tolist() == [
        ["2024-06-01", "fox", 0, 0],
        ["2024-06-01", "owl", 1, 10],
        ["2024-06-02", "fox", 1, 1],
        ["2024-06-02", "owl", 1, 40],
        ["2024-06-03", "fox", 0, 0],
        ["2024-06-03", "owl", 0, 0],
    ]
    assert table.hours_recorded.tolist() == pytest.approx([1 / 6] * 4 + [0.1] * 2, abs=1e-6)
    assert table.events_per_hour.tolist() == [0, 6, 6, 6, 0, 0]


@pytest.mark.parametrize("place", ["Europe/Oslo", "Asia/Kathmandu"])
def test_hours_match_a_count_of_every_second(place):
    zone, rng = ZoneInfo(place), np.random.default_rng(0)
    night = datetime(2024, 10, 26, 21, tzinfo=UTC)  # Oslo's clocks go back four hours later.
    recordings, rows, recorded, begun, active = {}, [], Counter(), Counter(), Counter()
    for name in "abcd":
        start = night + timedelta(seconds=int(rng.integers(15000)))
        recordings[name] = Recorded(7000, start)
        times = [(start + timedelta(seconds=second)).astimezone(zone) for second in range(7000)]
        hours = [time.replace(minute=0, second=0).isoformat() for time in times]
        spans = np.sort(rng.integers(7000, size=(3, 2)))
        rows += [(name, *span, "owl") for span in spans]
        recorded.update(hours)
        begun.update(hours[onset] for onset, _ in spans)
        active.update(hours[second] for second in set().union(*(range(*span) for span in spans)))
    table = count_events(pd.DataFrame(rows, columns=COLUMNS), recordings, ["hour"], ["owl"], zone)
    assert {
        row.hour.isoformat(): (round(row.hours_recorded * 3600), row.events, row.active_seconds)
        for row in table.itertuples()
    } == {hour: (recorded[hour], begun[hour], active[hour]) for hour in recorded}


def test_zones_are_converted_and_never_assumed(count, tmp_path):
    record(tmp_path / "audio/bat.wav", 100, Timestamp=guano.parse_timestamp("2024-06-01T23:30:00Z"))
    record(tmp_path / "audio/20240601_193000.wav", 100)
    rows = [("bat.wav", 1, 2, "bat"), ("20240601_193000.wav", 1, 2, "bat")]
    words = ["--audio", "audio", "--by", "hour"]
    assert "20240601_193000.wav: its time has no zone" in count(rows, *words, status=1)
    table = count(rows, *words, "--recorder-timezone", "UTC-4", "--timezone", "Europe/Oslo")
    assert table[["hour", "events"]].to_numpy().tolist() == [["2024-06-02 01:00+02:00", 2]]
    assert count(rows[:1], *words).hour.tolist() == ["2024-06-01 23:00+00:00"]
    assert count(rows[1:], *words).hour.tolist() == ["2024-06-01 19:00"]


def test_recordings_that_cannot_be_counted_are_named(count, tmp_path, caplog):
    for name in ("20240601_100000.wav", "pond.wav", "20240601_120000.wav", "20240601_150000.wav"):
        record(tmp_path / "audio" / name, 10)
    record(tmp_path / "audio/20240601_110000.wav", 10, Timestamp=datetime(2024, 6, 1, 5))
    names = ["20240601_100000.wav", "pond.wav", "20240601_110000.wav", "gone.wav"]
    rows = [*((name, 1, 2, "owl") for name in names), ("20240601_120000.wav", 50, 51, "owl")]
    words = ["--audio", "audio", "--by", "hour-of-day"]
    assert count(rows, *words, status=1).hour_of_day.tolist() == [10]
    for message in (
        "pond.wav: no clock time",
        "gone.wav: not found",
        "110000.wav: the name and the header",
        "120000.wav: a detection begins after",
        "150000.wav: not named in the detections",
    ):
        assert message in caplog.text
    table = count(rows, *words, "--clock", "name", "--all-recordings", status=1)
    assert dict(zip(table.hour_of_day, table.events, strict=True)) == {10: 1, 11: 1, 15: 0}


def test_slowed_recordings_count_in_real_time(count, tmp_path):
    record(tmp_path / "audio/bat.wav", 360, TE=10)
    (row,) = count([("bat.wav", 10, 30, "bat")], "--audio", "audio").itertuples()
    assert (row.active_seconds, row.hours_recorded) == (2, 0.01)


def test_names_stay_text_and_inputs_are_kept(count, tmp_path):
    rows = [("=site/a.wav", 1, 2, r"@$\frac$, b"), ["b.wav"]]
    count(rows, "--by", "folder", "--output", "counts.csv", "--plot", "counts.svg")
    table = pd.read_csv("counts.csv")
    assert table.folder.tolist() == [".", "'=site"] and table.events.tolist() == [0, 1]
    assert set(table.event_label) == {r"'@$\frac$, b"} and table.hours_recorded.isna().all()
    assert (tmp_path / "counts.svg").stat().st_size
    assert "is an input" in count(rows, "--output", "found.tsv", status=1)


def test_nothing_found_gives_zeros(count):
    assert count([["a.wav"], ["b.wav"]], "--class", "owl").events.tolist() == [0, 0]
    assert count([["20240601_100000.wav"]], "--by", "day").events.tolist() == [0]


def test_the_plot_shows_each_rate_at_its_hour():
    recordings = {f"{hour}.wav": Recorded(1800, datetime(2024, 6, 1, hour)) for hour in (3, 7)}
    events = pd.DataFrame([("7.wav", 1, 2, "owl"), ("7.wav", 3, 4, "owl")], columns=COLUMNS)
    table = count_events(events, recordings, ["hour_of_day"], ["owl"])
    bars = plot_counts(table, ["hour_of_day"]).axes[0].collections[-1].get_paths()
    boxes = [bar.get_extents() for bar in bars]
    assert [(box.intervalx.mean(), box.y1) for box in boxes] == [(3.5, 0), (7.5, 4)]
    table = count_events(events, recordings, ["day", "hour_of_day"], ["owl"])
    (cells,) = plot_counts(table, ["day", "hour_of_day"]).axes[0].collections
    assert cells.get_array().tolist() == [0, 4]


def test_the_totals_are_reported(count, caplog):
    caplog.set_level("INFO")
    count([("pond.wav", 0, 1, "owl"), ("pond.wav", 2, 3, "owl")], "--output", "counts.csv")
    assert "Wrote counts.csv (2 events in 1 recording)" in caplog.text
