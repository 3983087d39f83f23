import json
import shutil

import numpy as np
import pytest

from sedsep.audio.files import write_audio
from sedsep.cli.main import main


@pytest.fixture
def score(tmp_path, capsys):
    """Runs the command on a FUSS-style and a DESED-style mixture, separated at 20 dB."""
    random = np.random.default_rng(0)
    for name, suffix, count in [("example1", "_sources", 2), ("1", "_events", 1)]:
        sources = random.normal(0, 0.1, (count, 8000))
        write_audio(tmp_path / f"true/{name}.wav", sources.sum(0), 8000)
        for index, source in enumerate(sources):
            write_audio(tmp_path / f"true/{name}{suffix}/sound{index}.wav", source, 8000)
            estimate = source + random.normal(0, 0.01, 8000)
            write_audio(tmp_path / f"ours/{name}/source{count - index}.wav", estimate, 8000)

    def run(*options):
        folders = f"--references={tmp_path / 'true'}", f"--estimates={tmp_path / 'ours'}"
        status = main(["score-separation", *folders, "--json", *options])
        output = capsys.readouterr()
        return output.err if status else json.loads(output.out)

    return run


def test_corpus_folders_match_estimates(score):
    metrics = score()
    assert (metrics["msi"], metrics["single_source_si_snr"]) == pytest.approx((20, 20), abs=0.3)
    assert metrics["equal_separation"] == 1


def test_difference_from_a_perfect_baseline(score, tmp_path):
    gap = score(f"--baseline-estimates={tmp_path / 'true'}")["difference"]["msi"]
    assert gap["value"] == pytest.approx(-60, abs=0.3)


def test_faults_are_named(score, tmp_path):
    write_audio(tmp_path / "ours/1/source1.wav", np.zeros(4000), 8000)
    assert "source1.wav: lasts 0.50 s" in score()
    write_audio(tmp_path / "ours/stranger/source1.wav", np.zeros(8000), 8000)
    assert "no folder of references for stranger" in score()
    shutil.rmtree(tmp_path / "ours/example1")
    assert "no folder of estimates for example1_sources" in score()
