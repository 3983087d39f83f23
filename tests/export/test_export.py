"""`sedsep export`, and using its files with sedsep and without."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import sedsep
from sedsep.cli.main import main
from sedsep.config import read_yaml
from sedsep.detection.detector import Detector
from sedsep.export.clips import generated_clips
from sedsep.inference.onnx_file import import_extra
from sedsep.inference.pipeline import Description, Pipeline
from sedsep.scoring.postprocessing import PostProcessing

pytestmark = pytest.mark.xdist_group("export")  # The exporter takes seconds to import.
onnx, onnxruntime = import_extra("onnx"), import_extra("onnxruntime")

ROOT, RATE = Path(__file__).parents[2], 8000
FEATURES = {"window": 256, "hop": 255, "mels": 16}
GATED = {"type": "gated", "channels": [8, 32], "pooling": [[2, 4], [1, 4]]}


def save_model(path, detector, **fields):
    """Real networks with random weights, and thresholds in the midst of their scores."""
    torch.manual_seed(0)
    settings = read_yaml(ROOT / "egs/TEMPLATE/conf/detector/quick.yaml") | detector
    shape = {"corpus": "noise", "classes": ("a", "b"), "sample_rate": RATE, "clip_seconds": 1}
    pipeline = Pipeline(Description(**shape, detector=settings, **fields)).eval()
    scores = pipeline.frame_scores(torch.tensor(np.stack(generated_clips(RATE, 3))))
    chosen = PostProcessing(thresholds=scores.mean((0, 1)).tolist(), median_frames=(1, 3))
    pipeline.description = pipeline.description.model_copy(update={"postprocessing": chosen})
    pipeline.save(path)
    return path


def export(model, name, *options):
    path = model.with_name(name)
    assert main(["export", str(model), "--output", str(path), *map(str, options)]) == 0
    return path


@pytest.fixture(scope="module", autouse=True)
def _in_float32():
    """bfloat16, where the CPU has it, is coarser than these comparisons."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sedsep.inference.pipeline.mixed_precision", lambda _: torch.no_grad())
        yield


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    detector = {"features": FEATURES, "encoder": GATED, "head": {"hidden": 4, "layers": 1}}
    path = tmp_path_factory.mktemp("export") / "model.safetensors"
    return save_model(path, detector | {"members": 2})


@pytest.fixture(scope="module")
def exported(model):
    return export(model, "M.onnx")


@pytest.fixture(scope="module")
def audio(model):
    soundfile.write(path := model.with_name("a.wav"), np.hstack(generated_clips(11025, 4)), 11025)
    return path


def assert_same_scores(found, expected, audio, tolerance=1e-4):
    tables = (sedsep.load(each).scores(audio, raw=True) for each in (found, expected))
    pd.testing.assert_frame_equal(*tables, atol=tolerance)


def test_an_exported_model_finds_the_same_events(model, exported, audio):
    assert_same_scores(exported, model, audio)
    for classes in (), "b":
        found, expected = (sedsep.load(m, classes=classes).detect(audio) for m in (exported, model))
        pd.testing.assert_frame_equal(found, expected, atol=1e-4)
        assert len(found) > 2
    stream = sedsep.load(exported, classes="b").stream(11025)
    parts = [stream.feed(soundfile.read(audio)[0]), stream.close()]
    assert [onset for part in parts for onset in part.onset] == list(found.onset)
    assert str(ROOT).encode() not in exported.read_bytes()


def test_the_command_does_without_torch(exported, audio):
    words = [sys.executable, "-X", "importtime", "-m", "sedsep", "detect", exported, audio]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    assert len(result.stdout.splitlines()) == 1 + len(sedsep.load(exported).detect(audio))
    imported = set(result.stderr.split())
    assert "pandas" in imported and not imported & {"torch", "scipy", "numba", "onnx"}


def test_info_does_without_torch(exported):
    words = [sys.executable, "-X", "importtime", "-m", "sedsep", "info", exported]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "float32" in result.stdout and "torch" not in result.stderr.split()


def test_a_missing_dependency_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "sedsep.export.exporting", raising=False)
    assert main(["export", "model.safetensors", "--output", "model.onnx"]) == 1
    assert "sedsep export: needs the Python module torch" in capsys.readouterr().err


def test_the_documented_lines(model, exported, monkeypatch, capsys):
    lines = re.search(
        r"```python\n(import json.*?)```", (ROOT / "docs/deploy.md").read_text(), re.S
    )
    assert len([line for line in lines[1].splitlines() if line]) <= 10
    monkeypatch.chdir(exported.parent)
    soundfile.write("clip.wav", generated_clips(RATE, 1)[0], RATE)
    exec(lines[1], {})
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]
    loaded = sedsep.load(model)
    scores = loaded.scores("clip.wav", raw=True).set_index("onset")[["a", "b"]]
    active = (scores > loaded.pipeline.postprocessing.thresholds).stack().loc[lambda each: each]
    assert printed and [(round(float(time), 6), name) for time, name in printed] == [*active.index]


def test_int8_is_close(model, audio):
    path = export(model, "small.onnx", "--int8", "--calibration", audio)
    assert_same_scores(path, model, audio, tolerance=0.02)
    weights = [each for each in onnx.load(path).graph.initializer if len(each.dims) == 4]
    assert sum(each.data_type == onnx.TensorProto.INT8 for each in weights) == 2 * 3


@pytest.mark.parametrize("kind", ["tdcn", "band_tcn"])
def test_a_fused_model_gives_scores_or_sources(tmp_path, audio, capsys, kind):
    network = {"type": kind, "channels": 4, "hidden": 4, "blocks": 1, "repeats": 1}
    separator = read_yaml(ROOT / "egs/TEMPLATE/conf/separator/quick.yaml") | {"network": network}
    fusion = {"integration": "late", "late_fusion": {"p": 10}, "separator": separator}
    fused = save_model(tmp_path / "fused.safetensors", {"features": FEATURES}, **fusion)
    assert_same_scores(export(fused, "scores.onnx"), fused, audio)
    path, clip = export(fused, "sources.onnx", "--sources"), generated_clips(RATE, 2)[1]
    (sources,) = onnxruntime.InferenceSession(path).run(["sources"], {"waveform": clip})
    np.testing.assert_allclose(sources, sedsep.load(fused).separate(clip, RATE), atol=1e-4)
    assert main(["detect", str(path), str(audio)]) == 1
    assert "holds no detector" in capsys.readouterr().err
    assert main(["export", str(fused), "--output", str(path), "--sources", "--int8"]) == 1
    assert "--int8 is for scores" in capsys.readouterr().err


def test_what_cannot_be_done_is_refused(model, exported, audio, monkeypatch, capsys):
    monkeypatch.chdir(model.parent)
    monkeypatch.setattr(Detector, "forward", through_numpy(Detector.forward))
    for line, message in [
        ("export model.safetensors --output no.onnx", "cannot be exported"),
        ("export model.safetensors --output no.bin", "end the name with .onnx"),
        ("export model.safetensors --output no.onnx --sources", "holds no separator"),
        ("export model.safetensors --output no.onnx --calibration a.wav", "is for --int8"),
        ("export M.onnx --output no.onnx", "that it was exported from"),
        ("export M.onnx --output M.onnx", "is an input"),
        ("separate M.onnx a.wav --output no", "that it was exported from"),
    ]:
        assert main(line.split()) == 1
        assert message in capsys.readouterr().err
    assert not list(model.parent.glob("no*"))
    assert main(["info", "M.onnx", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["median_frames"] == {"a": 1, "b": 3}


def through_numpy(forward):
    return lambda detector, scaled: forward(detector, torch.from_numpy(scaled.numpy()))


def described(**changes):
    def change(model):
        (entry,) = (each for each in model.metadata_props if each.key == "sedsep")
        entry.value = json.dumps(json.loads(entry.value) | changes)

    return change


def with_weights_beside_it(model, tensor=None):
    tensor = tensor or model.graph.initializer[0]
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights.bin")


def with_node(kind, **attributes):
    return lambda model: model.graph.node.append(
        onnx.helper.make_node(kind, [], ["x"], **attributes)
    )


def with_a_constant_beside_it(model):
    with_node("Constant", value=onnx.TensorProto())(model)
    with_weights_beside_it(model, model.graph.node[-1].attribute[0].t)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_weights_beside_it, "other files"),
        (with_a_constant_beside_it, "other files"),
        (with_node("EPContext", domain="com.microsoft"), "not one of ONNX's standard"),
        (with_node("Loop", body=onnx.GraphProto(name="body")), "loops"),
        (lambda model: model.functions.add(name="f"), "operators of its own"),
        (lambda model: model.ClearField("metadata_props"), "not written by sedsep"),
        (lambda model: model.graph.node.pop(), "cannot run it"),
        (described(format_version=2), "Upgrade sedsep"),
        (described(classes=["a"]), "does not fit the classes"),
        (described(hop_frames=99), "longer than a clip"),
        (described(frame_samples=100), "does not fit its metadata"),
        (described(clip_seconds=2), "cannot run it"),
    ],
)
def test_other_files_are_refused(exported, audio, tmp_path, change, message):
    change(model := onnx.load(exported))
    (path := tmp_path / "changed.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(sedsep.UserError, match=message):
        sedsep.load(path).detect(audio)


def test_a_file_that_was_cut_short(exported, tmp_path):
    (path := tmp_path / "cut.ONNX").write_bytes(exported.read_bytes()[:5000])
    with pytest.raises(sedsep.UserError, match="damaged"):
        sedsep.load(path)
