import os

import numpy as np
import pandas as pd
import pytest
import soundfile

import sedsep
from sedsep.cli.main import main
from sedsep.labels.reading import read_labels
from sedsep.scoring.folders import read_scores
from sedsep.training.tensor_file import write_tensors


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return main(list(map(str, arguments)))


def files_below(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["in"], ["site A/1.wav", "site B/1.wav", "site B/quiet.flac"]),
        (["in/site B", "in/site B/1.wav"], ["1.wav", "quiet.flac"]),
        (["in/site A", "in/site B/1.wav"], ["site A/1.wav", "site B/1.wav"]),
    ],
)
def test_names_never_collide(detector, record, capsys, arguments, names):
    record("in/site A/1.wav"), record("in/site B/1.wav"), record("in/site B/quiet.flac", [])
    assert run("detect", detector, *arguments) == 0
    assert [line.split("\t")[0] for line in capsys.readouterr().out.splitlines()[1:]] == names


@pytest.mark.parametrize("format", ["tsv", "audacity", "raven", "json"])
def test_every_format_holds_what_python_finds(detector, record, tmp_path, format):
    record("in/a.wav"), record("in/b/a.wav", [(1, 4, "high")], 5)
    assert run("detect", detector, "in", "--output", "out", "--format", format) == 0
    columns = ["filename", "onset", "offset", "event_label"]
    expected = sedsep.load(detector).detect_files("in")[columns]
    assert read_labels(tmp_path / "out").events[columns].values.tolist() == expected.values.tolist()
    assert not list(tmp_path.rglob(".*"))


def test_scores_and_operating_points_are_smoothed(detector, record, tmp_path):
    record("in/a.wav", [(0.2, 0.24, "high"), (1, 4, "low")], 5), record("in/b/a.wav")
    outputs = ["--output", "o.tsv", "--scores", "s", "--operating-points", "p", "--plot", "plots"]
    assert run("detect", detector, "in", *outputs) == 0
    events = read_labels(tmp_path / "o.tsv").events
    assert list(events.event_label) == ["low", "low"]
    scores = read_scores(tmp_path / "s", ["a.wav", "b/a.wav"])
    thresholded = scores.table(scores.events(scores.levels(np.array([0.5]))))
    assert thresholded.values.tolist() == events.values.tolist()
    assert len(files_below(tmp_path / "p")) == 50
    assert set(read_labels(tmp_path / "p/threshold_0.49.tsv").events.event_label) == {"low"}
    assert files_below(tmp_path / "plots") == ["a.png", "b/a.png"]


@pytest.fixture
def mixed_folder(record, tmp_path):
    record("in/a.wav"), record("in/z.wav")
    (tmp_path / "in/empty.wav").touch()
    cut = record("in/cut.flac", [(0, 30, 777.7)], 30)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])


@pytest.mark.usefixtures("mixed_folder")
def test_bad_files_are_named_and_the_rest_detected(detector, tmp_path, caplog):
    assert run("detect", detector, "in", "absent.wav", "--output", "o.json") == 1
    assert all(name in caplog.text for name in ("empty.wav", "cut.flac", "absent.wav", "3 of 5"))
    labels = read_labels(tmp_path / "o.json")
    assert labels.filenames == list(labels.events.filename) == ["a.wav", "z.wav"]


@pytest.mark.usefixtures("mixed_folder")
def test_bad_files_leave_no_sources(separator, tmp_path, caplog):
    assert run("separate", separator, "in", "--output", "out") == 1
    assert "cut.flac" in caplog.text
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a", "z"]


@pytest.mark.parametrize("command", ["detect", "separate"])
@pytest.mark.parametrize(
    ("change", "clips"), [(None, 3), ("file", 4), ("channel", 6), ("model", 6)]
)
def test_a_run_resumes_unless_something_changed(
    make_model, record, clips_run, command, change, clips
):
    network = {"detect": "detector", "separate": "separator"}[command]
    paths = [record(f"in/{number}.wav") for number in range(6)]
    arguments = [command, make_model(network), "in", "--output", "out.tsv"]
    clips_run.interrupt_after = 2
    assert run(*arguments) == 130
    if change == "file":
        before = paths[0].stat()
        record("in/0.wav", [(0.5, 1.5, "high")])
        os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "channel":
        arguments += ["--channel", 1]
    elif change == "model":
        arguments[1] = make_model(network)
    clips_run.clear()
    clips_run.interrupt_after = None
    assert run(*arguments) == 0
    # Of the four files that went through the network, the last was not yet known to have ended.
    assert sum(clips_run) == clips
    if command == "detect":
        labels = list(pd.read_csv("out.tsv", sep="\t").event_label)
        assert labels == ["high" if change == "file" else "low", *["low"] * 5]


def test_sources_are_unclipped_and_sum_to_the_file(separator, tmp_path, tones):
    # Without its harmonics, a square wave's fundamental is louder than it.
    square = np.sign(tones([(0, 5, "low")], 5, 44100))
    soundfile.write("a.wav", np.stack([0 * square, square], 1), 44100)
    assert run("separate", separator, "a.wav", "--output", "out", "--channel", 2) == 0
    sources, rates = zip(*map(soundfile.read, (tmp_path / "out/a").glob("*.wav")), strict=True)
    assert rates == (44100,) * 4 and np.max(sources) > 1.1
    np.testing.assert_allclose(sum(sources), soundfile.read("a.wav")[0][:, 1], atol=1e-5)


def test_sources_too_long_for_wav_are_rf64(separator, record, monkeypatch):
    monkeypatch.setattr("sedsep.inference.source_files.MOST_WAV_SAMPLES", 100)
    assert run("separate", separator, record("a.wav"), "--output", "out") == 0
    info = soundfile.info("out/a/source1.wav")
    assert (info.format, info.frames) == ("RF64", 16000)


def test_a_fused_model_names_each_sources_classes(make_model, record, capsys):
    model = make_model("detector", "separator", integration="late", late_fusion={})
    record("in/a.wav", [(0, 5, "high")], 5), record("in/a.flac")
    for _ in ("fresh", "resumed"):
        assert run("separate", model, "in", "--output", "out") == 0
        rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()[1:]]
        held = [(name, label, source) for name, source, label, _ in rows if label]
        assert [row[:2] for row in held] == [("a.flac", "low"), ("a.wav", "high")]
        assert all(soundfile.read(source)[0].std() > 0.1 for *_, source in held)


def test_outputs_among_the_inputs_are_not_taken_for_inputs(make_model, separator, record, tmp_path):
    record("in/a.wav")
    assert run("separate", separator, "in", "--output", "in") == 0
    first = files_below(tmp_path / "in")
    (tmp_path / "in/a/source2.wav").unlink()
    (tmp_path / "in/a/source9.wav").touch()
    assert run("separate", separator, "in", "--output", "in") == 0
    assert files_below(tmp_path / "in") == first


def test_inputs_are_never_overwritten(detector, separator, record, capsys):
    paths = [record("in/a.wav"), record("in/a/source1.wav"), detector]
    before = [path.read_bytes() for path in paths]
    assert run("separate", separator, "in", "--output", "in") == 1
    assert run("detect", detector, paths[0], "--output", "in/a.wav", "--format", "tsv") == 1
    assert run("detect", detector, paths[0], "--output", detector, "--format", "tsv") == 1
    assert capsys.readouterr().err.count("is an input") == 3
    assert [path.read_bytes() for path in paths] == before


def test_slips_are_refused_before_any_work(detector, record, tmp_path, clips_run, capsys):
    record("in/a.wav"), record("in/a.flac"), (tmp_path / "none").mkdir()
    for arguments, message in [
        (["in", "--format", "raven"], "Give an output folder"),
        (["in", "--output", "o.xlsx"], "tells no format"),
        (["in", "--scores", "s"], "would hold both"),
        (["none"], "holds no audio"),
    ]:
        assert run("detect", detector, *arguments) == 1
        assert message in capsys.readouterr().err
    assert not clips_run


def test_an_unusable_model_gets_one_line(detector, separator, record, tmp_path, capsys):
    detector.write_bytes(detector.read_bytes()[:-9])
    write_tensors(tmp_path / "new.safetensors", {}, {}, 99)
    causes = {detector: "damaged", "new.safetensors": "Upgrade", separator: "holds no detector"}
    for model, cause in causes.items():
        assert run("detect", model, record("a.wav")) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line


@pytest.mark.parametrize("name", ["a.tsv", "a.txt", "a.selections.txt", "a.json"])
def test_confidences_can_be_had_in_every_format(detector, record, tmp_path, name):
    audio, output = record("a.wav"), tmp_path / name
    assert main(["detect", str(detector), str(audio), "--confidence", "--output", str(output)]) == 0
    (event,) = read_labels(output).events.itertuples()
    assert event.event_label == "low"
    assert event.confidence == pytest.approx(sedsep.load(detector).detect(audio).confidence[0])
