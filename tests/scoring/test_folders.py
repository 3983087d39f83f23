import numpy as np
import pytest

from sedsep.errors import UserError
from sedsep.scoring.folders import read_scores, score_paths, write_scores
from sedsep.scoring.frame_scores import FrameScores


def test_scores_survive_the_round_trip(tmp_path):
    names, classes = ["a.1.wav", "empty.wav", "site b/a.flac"], ["Dog bark", "=1+1"]
    values = np.random.default_rng(0).random((3, 20, 2), np.float32) ** 20
    scores = FrameScores(names, values, classes, 0.06375, [1.0, 0, 2.0])
    write_scores(tmp_path, scores)
    again = read_scores(tmp_path, names)
    assert (tmp_path / "site b/a.tsv").read_text().startswith("onset\toffset\tDog bark\t'=1+1\n")
    assert (again.filenames, again.classes) == (names, classes)
    assert np.array_equal(again.times, scores.times)
    assert np.array_equal(again.tracks.astype(np.float32), scores.tracks)


def test_tables_stay_in_their_folder_and_apart(tmp_path):
    assert score_paths(tmp_path, ["/x/../a.wav"]) == [tmp_path / "x/a.tsv"]
    with pytest.raises(UserError, match=r"both a\.wav and a\.flac"):
        score_paths(tmp_path, ["a.wav", "a.flac"])


def test_a_spreadsheets_table_with_its_columns_in_another_order(tmp_path):
    (tmp_path / "a.tsv").write_text("onset\toffset\tA\tB\n0\t1\t0.1\t0.2\n")
    (tmp_path / "b.csv").write_bytes(b"\xef\xbb\xbfB;Onset;Offset;A\r\n0,4;0;0,5;0,3\r\n;;;\r\n")
    assert [clip.tolist() for clip in read_scores(tmp_path).scores] == [[[0.1, 0.2]], [[0.3, 0.4]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("onset\toffset\tA\n0\t1\t0.5\n1\t2\tnan\n", r"b\.tsv:3: A 'nan' is not a number"),
        ("onset\toffset\tA\n0\t1\t0.5\n2\t3\t0.5\n", r"b\.tsv:3: a frame must start where"),
        ("onset\toffset\tB\n0\t1\t0.5\n", r"only one of this and a\.tsv has 'A'"),
        ("onset\toffset\tA\tA\n0\t1\t0.5\t0.5\n", "two columns are headed 'A'"),
        ("filename\tonset\toffset\tevent_label\n", "expected the columns onset, offset"),
    ],
)
def test_faulty_tables_are_named(tmp_path, text, message):
    (tmp_path / "a.tsv").write_text("onset\toffset\tA\n0\t1\t0.5\n")
    (tmp_path / "b.tsv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_scores(tmp_path)
