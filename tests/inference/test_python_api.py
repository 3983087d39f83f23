"""Scores, embeddings and building networks, and the examples in their docstrings."""

import doctest

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import sedsep
from sedsep.cli.main import main
from sedsep.config import read_yaml
from sedsep.detection.detector import Detector
from sedsep.inference.model import Model
from sedsep.inference.pipeline import Pipeline
from sedsep.separation.separator import Separator
from sedsep.training.tensor_file import read_tensors, write_tensors

REAL_FORWARD = {Detector: Detector.forward, Separator: Separator.forward}
EVENTS = [(0.5, 1.5, "low"), (3.0, 6.0, "high")]


def run_example(function, **names):
    (example,) = doctest.DocTestFinder(recurse=False).find(
        function, globs={"sedsep": sedsep, "np": np, "torch": torch, **names}
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


@pytest.mark.parametrize("name", ["build_detector", "build_separator"])
def test_the_examples_of_building_a_network(name):
    run_example(getattr(sedsep, name))


def test_the_examples_of_running_a_model(make_model, record, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record("pond.wav", EVENTS, seconds=7)
    pipeline = Pipeline.load(make_model("detector", "separator", integration="late"))
    classes = {"classes": ("frog", "cricket", "bird")}
    Pipeline(pipeline.description.model_copy(update=classes)).save(
        tmp_path / "detector.safetensors"
    )
    run_example(sedsep.load)
    model = sedsep.load("detector.safetensors")
    run_example(Model.stream, model=model)
    for name in "detect", "detect_files", "scores", "embeddings", "separate", "separate_and_detect":
        run_example(getattr(Model, name), model=model)


def test_scores_follow_the_sounds_of_a_long_recording(detector, record):
    scores = sedsep.load(detector).scores(record("a.wav", EVENTS, 7.01, 22050), raw=True)
    assert list(scores.columns) == ["onset", "offset", "low", "middle", "high"]
    assert scores.onset.tolist() == [0, *scores.offset[:-1]]
    assert scores.offset.iloc[-1] == pytest.approx(7.01, abs=1e-4)
    for onset, offset, label in EVENTS:
        active = scores[scores[label] > 0.5]
        found = active.onset.min(), active.offset.max()
        assert found == pytest.approx((onset, offset), abs=0.05)


def test_scores_are_those_that_the_command_writes(detector, record, tmp_path):
    path = record("a.wav", [*EVENTS, (6.5, 6.55, "middle")], 7)
    assert main(["detect", str(detector), str(path), "--scores", str(tmp_path / "scores")]) == 0
    written, model = pd.read_csv(tmp_path / "scores/a.tsv", sep="\t"), sedsep.load(detector)
    pd.testing.assert_frame_equal(model.scores(*soundfile.read(path)), written, check_dtype=False)
    # The median filter removes the short tone.
    assert written.middle.max() < 0.5 < model.scores(path, raw=True).middle.max()


@pytest.mark.parametrize("integration", [None, "late", "early"])
@pytest.mark.parametrize("seconds", [0.1, 2, 7.01])
def test_embeddings_are_what_the_classifier_scores(
    make_model, tones, monkeypatch, integration, seconds
):
    for network, forward in REAL_FORWARD.items():
        monkeypatch.setattr(network, "forward", forward)
    networks = ["detector", "separator"] if integration else ["detector"]
    model = sedsep.load(make_model(*networks, integration=integration), "cpu")
    audio = tones(EVENTS, seconds, 11025), 11025
    embeddings, scores = model.embeddings(*audio), model.scores(*audio, raw=True)
    assert (embeddings.shape, embeddings.dtype) == ((len(scores), 4), np.float32)
    with torch.no_grad():
        expected = model.pipeline.detector.head.classify(torch.from_numpy(embeddings)).sigmoid()
    # Where windows overlap, one is a cross-fade before the sigmoid, and the other after it.
    np.testing.assert_allclose(scores[model.classes], expected, atol=2e-3)


@pytest.mark.parametrize("method", ["scores", "embeddings"])
def test_a_separator_has_no_scores(separator, method):
    with pytest.raises(sedsep.UserError, match="holds no detector"):
        getattr(sedsep.load(separator), method)(np.zeros(100), 8000)


def assert_gradient_is_the_slope(function, waveforms):
    waveforms = waveforms.double().requires_grad_()
    (gradient,) = torch.autograd.grad(function(waveforms), waveforms)
    step = 1e-4 * gradient / gradient.norm()
    with torch.no_grad():
        slope = (function(waveforms + step) - function(waveforms - step)) / 2e-4
    assert slope.item() == pytest.approx(gradient.norm().item(), rel=0.05)


@pytest.mark.parametrize("scaling", ["background", "level", "bands", "range"])
def test_gradients_pass_through_the_front_end(scaling):
    torch.manual_seed(0)
    detector = sedsep.build_detector("quick", ["a"], overrides=f"scaling={scaling}").eval()
    silence = torch.zeros(1, 4000, requires_grad=True)
    detector.predict(silence).clips.sum().backward()
    assert silence.grad.isfinite().all()
    detector.double()
    assert_gradient_is_the_slope(
        lambda x: detector.scaler(detector.front_end(x[:, None])).sin().sum(), torch.randn(1, 4000)
    )


def test_gradients_pass_through_a_separator():
    torch.manual_seed(0)
    overrides = "network.channels=4 network.hidden=4 network.blocks=1"
    separator = sedsep.build_separator("quick", overrides=overrides).double()
    assert_gradient_is_the_slope(lambda x: separator(x)[:, 0].square().sum(), torch.randn(1, 2000))


def test_a_network_is_built_from_a_file_or_a_mapping(repository):
    path = repository / "egs/desed/conf/detector/dcase2021.yaml"
    for config in str(path), path, read_yaml(path):
        detector = sedsep.build_detector(config, list("abcdefghij"))
        assert sum(weight.numel() for weight in detector.parameters()) == 1_112_420


def test_an_ensemble_from_version_0_2_opens_with_its_unused_scalers(detector):
    description = Pipeline.load(detector).description
    ensemble = description.detector.model_copy(update={"members": 2})
    Pipeline(description.model_copy(update={"detector": ensemble})).save(detector)
    weights, stored = read_tensors(detector, 99)
    scaler = {f"detector.others.0.scaler.{name}": torch.ones(32) for name in ("mean", "deviation")}
    write_tensors(detector, weights | scaler, stored, 2)
    torch.testing.assert_close(dict(Pipeline.load(detector).state_dict()), weights)


def test_only_commands_change_the_allocator(repository):
    callers = {
        path.relative_to(repository / "sedsep").parts[0]
        for path in repository.glob("sedsep/**/*.py")
        if "    keep_freed_memory()" in path.read_text()
    }
    assert callers == {"cli"}
