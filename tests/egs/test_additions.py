"""The options beyond the papers, through a whole recipe."""

import shlex
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import torch

import sedsep
from sedsep.audio.files import read_audio
from sedsep.features.store import Store
from sedsep.fusion.tuning import TunedParameters
from sedsep.inference.pipeline import Pipeline
from sedsep.recipe import pack, tune
from sedsep.recipe.options import Options
from sedsep.recipe.plan import Plan
from sedsep.recipe.run import Run
from sedsep.recipe.variants import read_variants

ALONE, LONGER = "detector", "detector + extra training"
LATE, FINE_TUNED = "detector + late fusion", "detector + finetuned fusion"


@pytest.fixture(scope="module")
def beyond(finished, tmp_path_factory):
    recipe = finished.copied_to(tmp_path_factory.mktemp("beyond") / "work")
    detector = "fresh.reuse=1 members=2 fine_tuning.steps_share=0.2"
    options = "--detector-args", detector, "--nj", 1
    recipe.run("--stage", 5, "--stop-stage", 9, "--integrations", "late finetuned", *options)
    return recipe


def weights(recipe, pattern):
    newest = max(
        recipe.workdir.glob(f"exp/{pattern}/model.safetensors"), key=lambda p: p.stat().st_mtime
    )
    return Pipeline.load(newest).state_dict()


def test_fine_tuning_is_compared_with_as_much_training_on_mixtures(beyond):
    rows = {row["system"]: row for row in beyond.results if row.get("tuned_on")}
    assert {name: row.get("baseline") for name, row in rows.items()} == {
        ALONE: None,
        LATE: ALONE,
        LONGER: None,
        FINE_TUNED: LONGER,
    }
    first, longer, tuned = (weights(beyond, f"{p}_*") for p in ("detector", "extra", "finetuned"))
    name = "detector.others.0.encoder.0.norm.num_batches_tracked"
    assert longer[name] == tuned[name] == first[name] + 16
    name = "detector.head.classify.weight"
    assert not torch.equal(longer[name], tuned[name])
    assert torch.cosine_similarity(first[name].flatten(), tuned[name].flatten(), dim=0) > 0.9
    separator = weights(beyond, "separator_*")
    assert all(torch.equal(tuned[name], value) for name, value in separator.items())


def test_a_detector_learns_from_fresh_soundscapes(beyond):
    (row,) = (row for row in beyond.results if row["system"] == ALONE)
    assert row["metrics"]["segment_f1"] > 0.7
    logs = [log.read_text() for log in beyond.workdir.glob("exp/*/train.log")]
    # The detector, and both of its sequels.
    assert sum("Dynamic mixing: " in log for log in logs) == 3


def test_fresh_clips_are_drawn_as_the_recipes_own(finished, tmp_path):
    recipe = shutil.copytree(finished.folder / "conf", tmp_path / "conf") / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace("clips: 16}", "clips: 16, scene: {pitch: 0}}"))
    run = Run(Options(recipe_dir=tmp_path, detector_args="fresh.scene.snr=[0,9]"))
    scene = read_variants(run, is_full=False)[0].detector.fresh.scene
    assert (scene.pitch, scene.snr) == ((0, 0), (0, 9))


def test_sources_that_mislead_are_not_listened_to(finished, tmp_path):
    recipe = finished.copied_to(tmp_path / "work")
    plan = Plan(Run(Options(recipe_dir=recipe.folder, workdir=recipe.workdir)))
    alone, late = plan.systems
    random = np.random.default_rng(0)
    (scores,) = late.tuning.needs
    for shard in scores.folder.glob("*.h5"):
        with h5py.File(shard, "r+") as file:
            # A job that got no clips has no values.
            if clips := len(file["names"]):
                file["values"][:, 1:] = random.random((clips, 1, 1, 3)).round()
    tune.tune(**late.tuning.arguments, output=late.tuning.folder)
    assert late.parameters.objective == pytest.approx(alone.parameters.objective)
    assert not late.parameters.late_fusion.uses_sources

    # Nor is a fused system packed that a detector alone beats.
    worse = TunedParameters.untuned(3, "late").model_dump_json()
    (late.tuning.folder / "choices.json").write_text(worse)
    pack.run_stage(plan.run)
    clip = plan.detection_sets("test")[0].paths[0]
    found = [
        sedsep.load(recipe.workdir / f"exp/models/{name}.safetensors").detect(clip)
        for name in ("detector", "fused")
    ]
    assert len(found[0])
    pd.testing.assert_frame_equal(*found)


def test_a_pretrained_encoder_travels_in_the_model_file(finished, random_ast, tmp_path):
    recipe, encoder = finished.copied_to(tmp_path / "work"), tmp_path / "my encoder"
    shutil.copytree(random_ast, encoder)
    detector = shlex.join([f"pretrained.model={encoder}", "training.epochs=2"])
    recipe.run("--stage", 3, "--detector-args", detector, "--integrations", "finetuned", "--nj", 1)
    shutil.rmtree(encoder)

    clip = pd.read_csv(recipe.workdir / "data/eval/clips.tsv", sep="\t")["path"][0]
    (trained,) = recipe.workdir.glob("exp/finetuned_*/model.safetensors")
    model = sedsep.load(trained)
    assert len(model.separate_and_detect(clip)[0]) == 4
    pipeline = model.pipeline
    signals = pipeline.signals(torch.from_numpy(read_audio(clip, 8000))[None])
    features, embeddings = pipeline.detector_inputs(signals)
    scores = pipeline.signal_scores(features, embeddings)
    stored = [Store(folder).read([0]) for folder in recipe.workdir.glob("dump/scores/eval_*")]
    assert min(np.abs(each - scores).max() for each in stored) < 0.02
    assert np.abs(pipeline.signal_scores(features, -embeddings) - scores).max() > 0.02
    assert sedsep.load(recipe.workdir / "exp/models/detector.safetensors").pipeline.pretrained


def test_yamnet_listens_to_dynamic_mixtures_at_any_rate(
    finished, yamnet_path, tmp_path, monkeypatch
):
    recipe = finished.copied_to(tmp_path / "work")
    detector = "pretrained.model=yamnet pretrained.optional=on fresh=on training.epochs=2"
    options = "--detector-args", detector, "--nj", 1
    assert "uses YAMNet" in recipe.stage(3, *options)
    assert "mixed from the soundbank at every step" in recipe.stage(6, *options)
    assert not list(recipe.workdir.glob("dump/embeddings/strong_*"))

    monkeypatch.setenv("SEDSEP_MODELS", str(tmp_path / "none"))
    models = map(sedsep.load, recipe.workdir.glob("exp/detector_*/model.safetensors"))
    (model,) = (each for each in models if each.pipeline.pretrained)
    clip = pd.read_csv(recipe.workdir / "data/validation/clips.tsv", sep="\t")["path"][0]
    _, embeddings = model.pipeline.detector_inputs(torch.tensor(read_audio(clip, 8000))[None, None])
    (stored,) = map(Store, recipe.workdir.glob("dump/embeddings/validation_*"))
    assert np.corrcoef(stored.read([0]).ravel(), embeddings.ravel())[0, 1] > 0.99
    assert len(model.scores(clip)) == 31
    assert "does without YAMNet" in recipe.stage(3, *options)
