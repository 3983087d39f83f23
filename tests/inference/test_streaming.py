import io
import signal
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile

import sedsep
from sedsep.audio.pcm import read_pcm
from sedsep.cli.main import main
from sedsep.inference.streaming import Stream

EVENTS = [(0.3, 0.9, "high"), (1.2, 5.5, "low"), (3.1, 3.7, "middle"), (10.6, 11.3, "high")]


class Pipe(io.RawIOBase):
    """Gives a few bytes at a time, which need not be whole samples."""

    def __init__(self, content):
        self._file = io.BytesIO(content)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._file.readinto(memoryview(buffer)[:4001])


@pytest.fixture
def pipe_in(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def connect(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Pipe(content))))

    return connect


def streamed(stream, waveform, size):
    """The events, each with the seconds that had been fed when it was given."""
    stops = range(size, len(waveform) + size, size)
    tables = [(stream.feed(waveform[stop - size : stop]), stop) for stop in stops]
    tables.append((stream.close(), np.inf))
    found = [table.assign(fed=stop / stream.sample_rate) for table, stop in tables if len(table)]
    return pd.concat(found).sort_values("onset", ignore_index=True)


@pytest.mark.parametrize(("rate", "size"), [(8000, 700), (11025, 30000), (44100, 10**7)])
def test_a_stream_gives_the_events_of_the_file(detector, tones, rate, size):
    model, waveform = sedsep.load(detector), tones(EVENTS, 11.3, rate)
    events = streamed(model.stream(rate), waveform, size)
    pd.testing.assert_frame_equal(events.drop(columns="fed"), model.detect(waveform, rate))
    assert len(events) == 4 and np.isfinite(events.fed[:3]).all()


@pytest.mark.parametrize("delay", [0.1, 0.5, 3])
def test_a_delay_is_kept(detector, tones, delay):
    waveform = tones(EVENTS, 11.3, 11025)
    events = streamed(sedsep.load(detector).stream(11025, delay), waveform, 441)
    np.testing.assert_allclose(events[["onset", "offset"]], [e[:2] for e in EVENTS], atol=0.05)
    # The median filter looks three frames ahead, and a block lasts 40 ms.
    assert (events.fed - events.offset)[:3].max() <= delay + 4 * 0.032 + 0.04


def test_a_long_file_is_decoded_as_it_is_read(detector, record, monkeypatch, clips_run, capsys):
    paths = [record(f"in/{name}.wav", EVENTS, 11.3 if name != "b" else 1) for name in "abc"]
    arguments = ["detect", str(detector), str(paths[0].parent), "--confidence"]
    assert main(arguments) == 0
    expected, output = capsys.readouterr().out, paths[0].parent.with_name("o.tsv")
    monkeypatch.setattr("sedsep.inference.detecting.GROUP_SCORES", 200)
    clips_run.clear()
    clips_run.interrupt_after = 5
    assert main([*arguments, "--output", str(output)]) == 130
    assert len(list(output.parent.glob(".*/*.events"))) == 1
    clips_run.interrupt_after = None
    assert main([*arguments, "--output", str(output)]) == 0
    assert output.read_text() == expected


def test_bad_blocks_are_refused_and_the_stream_goes_on(detector, tones):
    model = sedsep.load(detector)
    stream = model.stream(8000)
    for block, message in [
        (np.zeros((9, 2)), "mono"),
        (b"\0\0", "frombuffer"),
        (np.full(9, np.nan), "NaN"),
        (np.zeros(9, complex), "not audio"),
    ]:
        with pytest.raises(sedsep.UserError, match=message):
            stream.feed(block)
    assert stream.feed([]).empty and stream.feed(tones(EVENTS[:1], 1)[:, None]).empty
    assert list(stream.close().event_label) == ["high"] and stream.close().empty
    with pytest.raises(sedsep.UserError, match="closed"):
        stream.feed([0.0])
    assert model.stream(8000).close().empty
    for arguments in [(0,), (10**7,), (8000, 0.01), (8000, np.nan)]:
        with pytest.raises(sedsep.UserError):
            model.stream(*arguments)


@pytest.mark.parametrize("events", [EVENTS, []])
def test_standard_input_gives_the_table_of_the_file(detector, record, pipe_in, capsys, events):
    path = record("a.wav", events, 11.3, 11025)
    assert main(["detect", str(detector), str(path), "--confidence"]) == 0
    expected = capsys.readouterr().out.replace("a.wav", "stdin").splitlines()
    pipe_in(soundfile.read(path, dtype="int16")[0].astype("<i2").tobytes())
    assert main(["detect", str(detector), "-", "--sample-rate", "11025", "--confidence"]) == 0
    found = capsys.readouterr().out.splitlines()
    assert found[0] == expected[0] and sorted(found) == sorted(expected)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_reports_what_was_heard(detector, tones, pipe_in, monkeypatch, tmp_path, stop):
    feed = Stream.feed

    def interrupted(stream, block):
        if stream._cutter.samples > 8000:
            signal.raise_signal(stop)
        return feed(stream, block)

    monkeypatch.setattr(Stream, "feed", interrupted)
    pipe_in((tones(EVENTS[::3], 11.3) * 32767).astype("<i2").tobytes())
    assert main(["detect", str(detector), "-", "--sample-rate=8000", "--output=o.txt"]) == 130
    assert (tmp_path / "o.txt").read_text().split()[2:] == ["high"]


def test_slips_with_standard_input(detector, record, pipe_in, capsys, tmp_path):
    wav, raw = record("a.wav").read_bytes(), bytes(100)
    (tmp_path / "old.tsv").write_text("kept")
    for arguments, content, message in [
        ("-", raw, "--sample-rate"),
        ("a.wav --sample-rate 8000", raw, "for standard input"),
        ("- a.wav --sample-rate 8000", raw, "other AUDIO"),
        ("- --sample-rate 8000 --plot p", raw, "--plot"),
        ("- --sample-rate 8000 --format json", raw, "an event at a time"),
        ("- --sample-rate 8000 --output old.tsv", raw, "overwrites nothing"),
        ("- --sample-rate 8000 --output new.tsv", wav, "starts like an audio file"),
        ("- --sample-rate 8000", b"", "empty"),
    ]:
        pipe_in(content)
        assert main(["detect", str(detector), *arguments.split()]) == 1
        assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.glob("*.tsv")] == ["kept"]


@pytest.mark.parametrize("rate, channels", [(8000, 1), (22050, 2), (44100, 1), (48000, 2)])
def test_an_mp3_is_not_taken_for_samples(rate, channels):
    soundfile.write(file := io.BytesIO(), np.zeros((rate // 10, channels)), rate, format="MP3")
    with pytest.raises(sedsep.UserError, match="starts like an audio file"):
        next(read_pcm(io.BytesIO(file.getvalue()), "pipe"))
    samples = file.getvalue()[:4] + bytes(100)
    assert np.concatenate([*read_pcm(io.BytesIO(samples), "pipe")]).tobytes() == samples
