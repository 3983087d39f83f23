import pytest

from sedsep.cli.main import main
from sedsep.labels.writing import FORMATS

TABLE = "filename\tonset\toffset\tevent_label\nsite A/a.wav\t0.5\t2.0\tDog\nsite B/a.wav\t\t\t\n"


def convert(*arguments):
    return main(["convert-labels", *map(str, arguments)])


@pytest.mark.parametrize("format", FORMATS)
def test_there_and_back(tmp_path, format):
    (tmp_path / "in.csv").write_text(TABLE.replace("\t", ";").replace(".5", ",5"))
    assert convert(tmp_path / "in.csv", tmp_path / "between", "--format", format) == 0
    assert convert(tmp_path / "between", tmp_path / "out.tsv") == 0
    assert (tmp_path / "out.tsv").read_text() == TABLE


def test_inputs_are_never_overwritten(tmp_path, capsys):
    source = tmp_path / "a.txt"
    source.write_text("1\t2\tDog\n\\\t100\t900\n")
    assert convert(source, source) == 1
    assert convert(tmp_path, tmp_path, "--format", "audacity") == 1
    assert capsys.readouterr().err.count("is an input") == 2
    assert source.read_text().endswith("900\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filename\tevent_labels\na.wav\tDog\n", "weak table has no onsets"),
        (TABLE.replace("0.5", "3.4"), "in.tsv:2: offset 2.0 is before onset 3.4"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, capsys, text, message):
    (tmp_path / "in.tsv").write_text(text)
    assert convert(tmp_path / "in.tsv", tmp_path / "out.tsv") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out.tsv").exists()
