"""The README's first command, at full size."""

import json
import os
import shutil
import subprocess

import pandas as pd
import pytest

import sedsep
from sedsep.corpora.desed import CLASSES as DESED_CLASSES
from sedsep.corpora.mini import CLASSES as MINI_CLASSES

from ..robustness import check_robustness


def run(*command):
    outcome = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    return outcome


@pytest.fixture(scope="module")
def mini(repository, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("mini")
    printed = run(repository / "run.sh", "--workdir", workdir).stdout
    yield workdir, printed
    shutil.rmtree(workdir)


def read_rows(workdir):
    rows = json.loads((workdir / "exp/results.json").read_text())
    return {(row["system"], row["set"]): row for row in rows}


def test_both_models_learn(mini):
    workdir, printed = mini
    rows = read_rows(workdir)
    assert {row["corpus"] for row in rows.values()} == {"mini"}
    separation = rows["separator", "fuss_dry_eval"]["metrics"]
    assert separation["msi"] >= 5
    assert f"{separation['msi']:.1f}" in printed
    for system in "detector", "detector + late fusion":
        row = rows[system, "public_eval"]
        assert 0.5 <= row["metrics"]["collar_f1"] < 0.95
        assert (row["tuned_on"], row["confirmation"]["agrees"]) == ("validation", True)
        assert system in printed


@pytest.mark.parametrize(
    ("model", "system"), [("detector", "detector"), ("fused", "detector + late fusion")]
)
def test_a_packed_model_scores_what_the_recipe_reported(mini, tmp_path, model, system):
    workdir, _ = mini
    (corpus,) = workdir.glob("data/local/mini_*/desed")
    found = "--output", tmp_path / "found.tsv", "--operating-points", tmp_path / "points"
    run(
        "sedsep",
        "detect",
        workdir / f"exp/models/{model}.safetensors",
        corpus / "audio/eval/public",
        *found,
    )
    tables = workdir / "data/public_eval"
    scored = run(
        *("sedsep", "score", "--reference", tables / "events.tsv", "--json"),
        *("--durations", tables / "clips.tsv", "--detections", *found[1:]),
    )
    ours, reported = json.loads(scored.stdout), read_rows(workdir)[system, "public_eval"]["metrics"]
    # The recipe's features have been through 16-bit storage.
    for key in "collar_f1", "psds_2020":
        assert ours[key] == pytest.approx(reported[key], abs=0.02)


def test_the_detector_ignores_loud_sounds_and_plain_noise(mini):
    workdir, _ = mini
    check_robustness(
        workdir / "exp/models/detector.safetensors",
        sorted(workdir.glob("data/local/mini_*/desed/audio/validation/validation/*.wav")),
        pd.read_csv(workdir / "data/validation/events.tsv", sep="\t"),
    )


def test_the_packed_separator_gives_four_sources(mini):
    workdir, _ = mini
    clip = min(workdir.glob("data/local/mini_*/desed/audio/eval/public/*.wav"))
    assert sedsep.load(workdir / "exp/models/separator.safetensors").separate(clip).shape == (
        4,
        80000,
    )


def test_without_youtube_sets_it_trains_and_an_incomplete_test_set_says_so(
    mini, repository, tmp_path
):
    (corpus,) = mini[0].glob("data/local/mini_*/desed")
    ignored = shutil.ignore_patterns("weak", "unlabel_in_domain", "*_events", "soundbank")
    root = shutil.copytree(corpus, tmp_path / "desed", ignore=ignored, copy_function=os.link)
    for table in list(root.glob("metadata/**/*.tsv")):
        text = table.read_text()
        for ours, official in zip(MINI_CLASSES, DESED_CLASSES, strict=False):
            text = text.replace(ours, official)
        table.unlink()
        table.write_text(text)
    for clip in sorted(root.glob("audio/eval/public/*.wav"))[:3]:
        clip.unlink()
    recipe = shutil.copytree(repository / "egs/TEMPLATE", tmp_path / "recipe")
    (recipe / "conf/recipe.yaml").write_text(
        "tasks: [detection]\nsample_rate: 16000\nclip_seconds: 5"
    )
    (recipe / "db.sh").write_text(f"export DESED='{root}'")
    few = "training.min_steps=0 training.max_steps=4 training.validations=1"
    outcome = run(
        recipe / "run.sh",
        "--corpus",
        "full",
        "--stage",
        1,
        "--preset",
        "quick",
        "--detector-args",
        few,
    )
    assert "97 of 100 clips" in outcome.stdout
    assert read_rows(recipe)["detector", "public_eval"]["incomplete"] == "97 of 100 clips"
    assert len((recipe / "data/weak/left_out.tsv").read_text().splitlines()) > 80


@pytest.mark.parametrize("name", ["dc-offset/offset", "loud-click/click", "loud-click/control"])
def test_a_broad_hiss_is_found_beside_a_click_or_an_offset(mini, shared_data, name):
    model = sedsep.load(mini[0] / "exp/models/detector.safetensors")
    events = model.detect(shared_data / f"trouble/{name}.wav").query("event_label == 'hiss'")
    assert events[["onset", "offset"]].values.tolist() == [pytest.approx([1.5, 2.3], abs=0.2)]
