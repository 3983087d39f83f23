import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from pytest import approx

from sedsep.cli.main import main

HEADER = "filename\tonset\toffset\tevent_label\n"


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Runs the command on two clips; gives its JSON, its table, or its error."""
    monkeypatch.chdir(tmp_path)
    Path("truth.tsv").write_text(HEADER + "a.wav\t1\t3\tDog\na.wav\t5\t7\tCat\nb.wav\t\t\t\n")
    Path("durations.tsv").write_text("filename\tduration\na.wav\t10\nb.wav\t10\n")
    Path("half.tsv").write_text(HEADER + "a\t1.3\t3\tDog\n")

    def run(*options):
        status = main(["score", "--reference=truth.tsv", "--durations=durations.tsv", *options])
        output = capsys.readouterr()
        if status:
            return output.err
        return json.loads(output.out) if "--json" in options else output.out

    return run


def test_published_scores_of_the_dcase_baseline(score, shared_data):
    folder = shared_data / "desed-predictions"
    with tarfile.open(folder / "operating_points.tar.xz") as archive:
        archive.extractall("points", filter="data")
    metrics = score(
        f"--reference={folder / 'validation.tsv'}",
        f"--durations={folder / 'validation_durations.tsv'}",
        f"--detections={folder / 'predictions0.5.csv'}",
        "--operating-points=points",
        "--json",
    )
    expected = {
        "collar_f1": 0.398728,
        "collar_f1_micro": 0.409501,
        "segment_f1": 0.693526,
        "segment_f1_micro": 0.754658,
        "intersection_f1": 0.637417,
        "psds_2020": 0.574248,
        "psds1": 0.334469,
        "psds2": 0.528100,
    }
    assert {key: metrics[key] for key in expected} == approx(expected, abs=1e-6)


def test_names_may_lack_their_suffix_and_criteria_may_change(score):
    assert score("--detections=half.tsv", "--json")["collar_f1"] == 0
    metrics = score("--detections=half.tsv", "--collar=0.5", "--json")
    assert metrics["collar_f1"] == 0.5
    assert metrics["per_class"]["Dog"]["collar_f1"] == 1


def test_frame_scores_with_a_custom_psds(score):
    Path("scores").mkdir()
    header = "onset\toffset\tDog\tCat\n"
    Path("scores/a.tsv").write_text(header + "0\t1\t0\t0\n1\t3\t.9\t0\n3\t10\t0\t0\n")
    assert "frame scores for b.wav" in score("--scores=scores")
    Path("scores/b.tsv").write_text(header + "0\t10\t0\t0\n")
    metrics = score("--scores=scores", "--psds", "0.7", "0.7", "0.3", "0", "0", "--json")
    assert (metrics["psds_custom"], metrics["psds1"], metrics["collar_f1"]) == (0.5, 0, 0.5)


def test_intervals_and_a_paired_difference(score, caplog):
    options = "--detections=truth.tsv", "--baseline-detections=half.tsv", "--intervals"
    metrics = score(*options, "--json")
    assert metrics["difference"]["segment_f1"]["value"] == 0.5
    assert metrics["intervals"]["collar_f1"][1] == 1
    assert "fewer than 5 recordings" in caplog.text
    assert "+0.5000 [" in score(*options)


def test_weak_labels_are_scored_as_tagging_only(score):
    Path("truth.tsv").write_text("filename\tevent_labels\na.wav\tDog,Cat\nb.wav\tDog\n")
    metrics = score("--detections=half.tsv", "--json")
    assert metrics["tagging_f1"] == approx(1 / 3)
    assert "collar_f1" not in metrics


def test_faults_are_named(score):
    Path("odd.tsv").write_text(HEADER + "stranger.wav\t1\t3\tDog\n")
    for options in (["--detections=odd.tsv"], ["--reference=odd.tsv", "--detections=half.tsv"]):
        assert "odd.tsv: durations.tsv gives no duration for stranger.wav" in score(*options)
    assert "nothing to score" in score()
    assert "nowhere: not a folder" in score("--operating-points=nowhere")
    assert "must be above 0" in score("--scores=.", "--psds", "70", "70", "30", "0", "1")


def test_durations_can_come_from_the_audio(score):
    Path("audio").mkdir()
    for name in "a.wav", "b.wav":
        soundfile.write(Path("audio", name), np.zeros(80000), 8000)
    options = "--detections=half.tsv", "--json"
    assert score("--durations=audio", *options) == score(*options)


def test_soft_labels_are_thresholded_in_the_reference_but_not_in_detections(score):
    Path("a.txt").write_text("1\t3\tDog\t0.9\n5\t7\tCat\t0.05\n")
    Path("found.csv").write_text("file,start,end,label,score\na.wav,1,3,Dog,0.2\n")
    options = "--reference=a.txt", "--detections=found.csv", "--json"
    assert score(*options)["collar_f1"] == 1
    assert score(*options, "--min-confidence=0")["collar_f1"] == 0.5


def test_columns_classes_and_missing_audio(score):
    Path("mine.csv").write_text("nest,t0,t1,who\na,1,3,Dog\na,5,7,Cat\nlost,1,2,Dog\n")
    columns = ["filename=nest", "onset=t0", "offset=t1", "event_label=who"]
    options = ["--reference=mine.csv", *(f"--column={each}" for each in columns), "--json"]
    assert "--skip-missing-audio" in score(*options, "--detections=truth.tsv")
    options += ["--skip-missing-audio", "--class=Dog"]
    assert list(score(*options, "--detections=truth.tsv")["per_class"]) == ["Dog"]
    Path("scores").mkdir()
    header = "onset\toffset\tCat\tDog\n"
    Path("scores/a.tsv").write_text(header + "0\t1\t1\t0\n1\t3\t0\t.9\n3\t10\t1\t0\n")
    for name in "b", "lost":
        Path(f"scores/{name}.tsv").write_text(header + "0\t10\t1\t0\n")
    metrics = score(*options, "--scores=scores")
    assert (list(metrics["per_class"]), metrics["collar_f1_micro"]) == (["Dog"], 1)
    assert "duration=len: no table" in score(*options, "--scores=scores", "--column=duration=len")


def test_the_warning_of_overlaps_says_where_they_are(score, caplog):
    Path("truth.tsv").write_text(HEADER + "a.wav\t1\t3\tDog\na.wav\t2\t4\tDog\nb.wav\t1\t2\tDog\n")
    score("--detections=half.tsv")
    assert "in the reference: Dog in a.wav." in caplog.text


def test_matching_centres_and_the_frame_errors_grid(score):
    metrics = score("--detections=half.tsv", "--match=centres", "--frame=1", "--json")
    assert (metrics["collar_precision_micro"], metrics["collar_recall"]) == (1, 0.5)
    assert (metrics["frame_error"], metrics["sequence_error"]) == (2 / 20, 1 / 2)
    assert "at least a microsecond" in score("--detections=half.tsv", "--frame=0")


def test_intervals_over_groups(score):
    options = "--detections=half.tsv", "--intervals", "--json", "--groups=groups.csv"
    Path("groups.csv").write_text("filename,group\na,pond\nb.wav,wood\nother.wav,wood\n")
    assert score(*options)["intervals"]["frame_error"] == approx([0, 0.23])
    Path("groups.csv").write_text("filename,group\na,pond\nb.wav,pond\n")
    assert score(*options)["intervals"] == {}
    Path("groups.csv").write_text("filename,group\na,pond\n")
    assert "gives no group for b.wav" in score(*options)
