"""Networks from outside sedsep. Those of docs/new-network.md are tested as they stand there."""

import json
import re
import shutil
import sys

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import save_file

import sedsep
from sedsep import external
from sedsep.cli.main import main
from sedsep.config import load_config
from sedsep.detection.config import DetectorConfig
from sedsep.fusion.rules import build_detector
from sedsep.inference.pipeline import Description, Pipeline
from sedsep.training.optimizers import build_optimizer

CONFORMER = "head.type=local/conformer.py head.size=16 head.blocks=1 features.mels=16"
HEAD = """
from pathlib import Path
from torch import nn
from sedsep.detection.heads import HeadSettings
Path("imported").touch()
class Settings(HeadSettings):
    def build(self, width):
        return nn.Linear(width, width)
"""
MASKS = """
import torch
from sedsep.separation import networks
class Settings(networks.{base}):
    def build(self, bins, slots):
        return Masks()
class Masks(torch.nn.Module):
    def forward(self, x):
        self.input = x
        masks = torch.tensor({masks})
        return masks[:, None].expand(*x.shape[:2], 4, *x.shape[2:])
"""


@pytest.fixture(autouse=True)
def recipe(repository, tmp_path, monkeypatch):
    """The current folder: a recipe with the guide's files, in a process that trusts nothing."""
    folder = tmp_path / "my recipe"
    shutil.copytree(repository / "egs/TEMPLATE/conf", folder / "conf")
    (folder / "local").mkdir()
    guide = (repository / "docs/new-network.md").read_text()
    for name, code in re.findall(r"```python\n# (local/\S+)\n(.*?)```", guide, re.DOTALL):
        (folder / name).write_text(code)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(external, "_trusted", {})
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    torch.manual_seed(0)
    return folder


def detector_config(recipe, overrides):
    return load_config(DetectorConfig, recipe / "conf/detector/quick.yaml", overrides)


def save_model(recipe, overrides):
    """A model file, and its scores for pond.wav. Afterwards nothing is trusted."""
    sizes = {"corpus": "x", "classes": ("a", "b"), "sample_rate": 8000, "clip_seconds": 1}
    pipeline = Pipeline(Description(**sizes, detector=detector_config(recipe, overrides))).eval()
    pipeline.save(path := recipe / "model.safetensors")
    noise = torch.rand(1, 8000) - 0.5
    soundfile.write(recipe / "pond.wav", noise[0].numpy(), 8000, "FLOAT")
    external._trusted.clear()
    return path, pipeline.frame_scores(noise)[0]


def test_the_guides_conformer_and_encoder_learn_to_find_a_tone():
    overrides = f"{CONFORMER} encoder.type=local.patches encoder.size=16 training.learning_rate=.01"
    detector = sedsep.build_detector("quick", ["tone"], 8000, overrides)
    optimizer = build_optimizer(detector, detector.config.training)

    def batch():
        active = (torch.rand(8, 8) < 0.5).float()
        tone = torch.sin(torch.arange(8192.0)) * active.repeat_interleave(1024, 1)
        return tone + 0.01 * torch.randn(8, 8192), active

    for _ in range(40):
        waveforms, active = batch()
        frames = detector.predict(waveforms).frames[..., 0]
        torch.nn.functional.binary_cross_entropy(frames, active).backward()
        optimizer.step()
        optimizer.zero_grad()
    waveforms, active = batch()
    found = detector.eval().predict(waveforms).frames[..., 0] > 0.5
    assert (found == active).float().mean() > 0.9


@pytest.mark.parametrize("integration", ["early", "middle"])
def test_an_outside_encoder_takes_sources(recipe, integration):
    config = detector_config(recipe, "encoder.type=local/patches.py")
    detector = build_detector(config, ["a"], 8000, integration, sources=2)
    assert detector(torch.randn(2, 3, 9, 64)).frames.shape == (2, 4, 1)


def test_the_guides_waveform_separator_sums_to_the_mixture_and_has_gradients():
    separator = sedsep.build_separator("quick", overrides="network.type=local/tasnet.py")
    sources = separator(mixtures := torch.randn(2, 1001))
    assert sources.shape == (2, 4, 1001)
    torch.testing.assert_close(sources.sum(1), mixtures)
    sources[:, 0].square().sum().backward()
    assert all(weight.grad.any() for weight in separator.parameters())


def test_complex_masks_turn_the_phase(recipe):
    masks = [[0.0, 1.0], [0.0, -1.0], [0.25, 0.0], [0.75, 0.0]]
    (recipe / "local/masks.py").write_text(MASKS.format(base="ComplexMaskSettings", masks=masks))
    separator = sedsep.build_separator("quick", overrides="network.type=local.masks compression=~")
    phases = torch.arange(4096.0) * torch.pi / 4
    sources = separator(mixture := phases.sin()[None])[0]
    expected = torch.stack([phases.cos(), -phases.cos(), 0.25 * phases.sin(), 0.75 * phases.sin()])
    torch.testing.assert_close(sources[:, 600:-600], expected[:, 600:-600], atol=1e-2, rtol=0)
    given = torch.view_as_complex(separator.network.input.contiguous())
    torch.testing.assert_close(given, separator.stft(mixture), atol=1e-3, rtol=1e-4)


def test_magnitude_masks_need_no_consistency_weights(recipe):
    code = MASKS.format(base="NetworkSettings", masks=[30.0, 0.0, -30.0, -30.0])
    (recipe / "local/masks.py").write_text(code)
    separator = sedsep.build_separator("quick", overrides="network.type=local.masks")
    mixture = torch.randn(1, 2000)
    # The masks take 1.5 times the mixture, and each slot gives back a quarter of the excess.
    shares = torch.tensor([1, 0.5, 0, 0]) - 0.125
    torch.testing.assert_close(separator(mixture)[0], shares[:, None] * mixture)


def test_a_model_runs_anywhere_once_its_file_is_trusted(recipe, tmp_path, monkeypatch, capsys):
    model, expected = save_model(recipe, CONFORMER)
    copy = shutil.move(recipe / "local/conformer.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    scores = sedsep.load(model, "cpu", trust=copy).scores(recipe / "pond.wav", raw=True)
    np.testing.assert_allclose(scores[["a", "b"]], expected, atol=1e-6)
    external._trusted.clear()
    assert main(["info", str(model), "--json", "--trust", "conformer.py"]) == 0
    assert json.loads(capsys.readouterr().out)["head"] == "local/conformer.py"
    external._trusted.clear()
    assert main(["detect", str(model), str(recipe / "pond.wav"), "--trust", "conformer.py"]) == 0


@pytest.mark.parametrize("name", ["local/marks.py", "package_of_mine.marks"])
@pytest.mark.parametrize(
    "command", ["load", "info M", "detect M pond.wav", "separate M pond.wav --output out"]
)
def test_a_model_file_imports_nothing_that_the_user_has_not_named(
    recipe, name, command, monkeypatch, capsys
):
    for folder in "local", "package_of_mine":
        (recipe / folder).mkdir(exist_ok=True)
        (recipe / folder / "marks.py").write_text(HEAD)
    monkeypatch.syspath_prepend(recipe)
    soundfile.write("pond.wav", np.zeros(800), 8000)
    detector = detector_config(recipe, "").model_dump(mode="json") | {"head": {"type": name}}
    description = {"corpus": "x", "classes": ["a"], "sample_rate": 8000, "clip_seconds": 1}
    description |= {"format_version": 2, "detector": detector}
    save_file({}, "M", {"sedsep": json.dumps(description)})
    if command == "load":
        with pytest.raises(sedsep.UserError, match=re.escape(f"sedsep.trust('{name}')")):
            sedsep.load("M", trust="local/conformer.py")
    else:
        assert main(command.split()) == 1
        assert f"pass --trust {name}" in capsys.readouterr().err
    assert not (recipe / "imported").exists()


def test_an_installed_module_is_named_as_python_names_it(recipe, monkeypatch):
    (recipe / "installed_heads").mkdir()
    (recipe / "installed_heads/linear.py").write_text(HEAD)
    monkeypatch.syspath_prepend(recipe)
    model, _ = save_model(recipe, "head.type=installed_heads.linear")
    with pytest.raises(sedsep.UserError, match=r"--trust installed_heads\.linear"):
        sedsep.load(model)
    assert len(sedsep.load(model, trust=["installed_heads.linear"]).embeddings("pond.wav")) == 8
    assert external.trust_arguments() == ["--trust=installed_heads.linear"]


def test_a_job_finds_local_from_the_arguments_that_it_is_given(recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (resolved := tmp_path / "job.yaml").write_text(detector_config(recipe, CONFORMER).to_yaml())
    arguments = external.trust_arguments()
    external._trusted.clear()
    assert main(["info", str(resolved)]) == 1
    assert main(["info", str(resolved), *arguments]) == 0


def test_edited_code_changes_the_configuration_and_a_comment_does_not(recipe, caplog):
    file, helper = recipe / "local/head.py", recipe / "local/helper.py"

    def dumped(code, helper_code="SIZE = 1"):
        file.write_text(f"from . import helper\n{code}")
        helper.write_text(helper_code)
        return detector_config(recipe, "head.type=local/head.py").model_dump(exclude_defaults=True)

    first = dumped(HEAD)
    model, _ = save_model(recipe, "head.type=local/head.py")
    assert dumped(f"{HEAD}\n# A comment") == first
    sedsep.load(model)
    assert not caplog.text
    assert dumped(f"{HEAD}\n# Another comment", "SIZE = 2") != first
    assert dumped(HEAD.replace("nn.Linear(width, width)", "nn.Linear(width, 1 * width)")) != first
    sedsep.load(model)
    assert "local/head.py has been edited" in caplog.text


def test_built_in_networks_dump_as_they_did_in_version_0_2(recipe):
    dumped = detector_config(recipe, "head={} encoder.type=strided").model_dump(
        mode="json", exclude_defaults=True
    )
    head = {"rnn": "lstm", "hidden": 96, "layers": 1, "dropout": 0.2, "pooling": "linear_softmax"}
    assert dumped["head"] == head
    assert dumped["encoder"].keys() == {"type", "channels", "pooling"}


def test_tied_and_unused_weights_train_and_save(recipe):
    layers = "layer = nn.Linear(width, width); layer.spare = nn.Linear(16, 16)"
    code = HEAD.replace(
        "return nn.Linear(width, width)", f"{layers}; return nn.Sequential(layer, layer)"
    )
    (recipe / "local/tied.py").write_text(code)
    model, _ = save_model(recipe, "head.type=local/tied.py")
    detector = sedsep.load(model, "cpu", trust="local/tied.py").pipeline.detector
    layer = detector.head.sequence_model[1]
    before = layer.weight.clone()
    detector.predict(torch.randn(2, 8000)).clips.sum().backward()
    build_optimizer(detector, detector.config.training).step()
    assert not torch.equal(layer.weight, before)


@pytest.mark.parametrize(
    ("code", "overrides", "message"),
    [
        ("\ndef broken(:", "", r"mine\.py:2: SyntaxError"),
        ("\nimport not_installed", "", r"mine\.py:2: ModuleNotFoundError: .*'not_installed'"),
        ("import json\njson.loads('')", "", r"mine\.py:2: JSONDecodeError"),
        ("", "", "local/mine.py must define a class `Settings`"),
        (HEAD, "encoder.type=local/mine.py", "derives from one of those in sedsep.detection.enc"),
        (HEAD.replace("def build", "def make"), "", "`Settings` must define `build`"),
        (HEAD, "head.depth=3", "unknown key 'head.depth'"),
        (HEAD.replace("width, width", "width, 3"), "", r"\[1, 8, 3\].* is \[1, 8, 256\] here"),
        (HEAD.replace("nn.Linear", "nn.GRU"), "", "local/mine.py: the network returned a tuple"),
        (HEAD, "head.type=local/mien.py", r"there is no file .*my recipe/local/mien\.py"),
        (HEAD, "head.type=mine.py", "must be one of rnn; or your own network, as local/FILE.py"),
        (HEAD, "head.type=no_such_package.head", "there is no module no_such_package. Install"),
    ],
)
def test_a_mistake_in_a_module_is_explained(recipe, code, overrides, message):
    (recipe / "local/mine.py").write_text(code)
    with pytest.raises(sedsep.UserError, match=message):
        overrides = f"head.type=local/mine.py {overrides}"
        sedsep.build_detector("quick", ["a"], 8000, overrides).predict(torch.randn(1, 8000))
