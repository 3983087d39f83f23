import numpy as np
import pandas as pd
import pytest
import soundfile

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


def test_raven_selections_take_the_labels_band_or_else_the_audios(tmp_path):
    (tmp_path / "audio").mkdir()
    soundfile.write(tmp_path / "audio/a.wav", np.zeros(48000), 48000)
    header = "filename,onset,offset,event_label,low_hz,high_hz\n"
    (tmp_path / "in.csv").write_text(header + "a.wav,0,0.1,bat,18000,21000\na.wav,0.5,0.6,bat,,\n")

    def bands(*options):
        out = tmp_path / "a.selections.txt"
        assert convert(tmp_path / "in.csv", out, *options) == 0
        return pd.read_csv(out, sep="\t")[["Low Freq (Hz)", "High Freq (Hz)"]].values.tolist()

    assert bands() == [[18000, 21000], [0, 4000]]
    assert bands("--durations", tmp_path / "audio") == [[18000, 21000], [0, 24000]]
