import numpy as np
import pytest

import sedsep


def test_a_table_trains_each_row_once_and_averages_seeds(finished, repository, tmp_path):
    recipe = finished.copied_to(tmp_path / "work")
    quick = finished.folder / "conf/separator/quick.yaml"
    groups = (repository / "egs/fuss/conf/separator/grouppit.yaml").read_text()
    (tmp_path / "groups.yaml").write_text(groups.replace("paper.yaml", str(quick)))
    (tmp_path / "mine.yaml").write_text(f"""
title: Mine
repeats: 2
sweep: true
rows:
  FUSS: {{separator: quick, detector: quick, integrations: [late]}}
  Groups: {{separator: {tmp_path / "groups.yaml"}, detector: quick, integrations: [early]}}
""")
    output = recipe.run("--stage", 2, "--table", tmp_path / "mine.yaml")
    # The first seed's detector is there already: one more, and two early ones.
    assert output.count("Step 80 of 80") == 3
    rows = {row["system"]: row for row in recipe.results}
    assert set(rows["Groups"]["metrics"]) == {
        f"si_snri_{r}" for r in ("background", "foreground", "other")
    }
    assert rows["FUSS"]["metrics"] == finished.results[0]["metrics"]
    early = rows["Groups + early fusion"]
    assert early["baseline"] == "detector"
    runs = [run["psds_2020"] for run in early["runs"]]
    assert len(set(runs)) == 2
    assert early["metrics"]["psds_2020"] == pytest.approx(np.mean(runs))
    assert (recipe.workdir / "exp/results/mine/sweep.png").exists()
    tone = np.sin(2 * np.pi * 1000 * np.arange(16000) / 8000) * (np.arange(16000) > 8000)
    noisy = tone + np.random.default_rng(0).normal(0, 0.1, 16000)
    (path,) = sorted(recipe.workdir.glob("exp/early_*/model.safetensors"))[:1]
    assert "middle" in set(sedsep.load(path).detect(noisy, sample_rate=8000)["event_label"])
