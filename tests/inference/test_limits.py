"""Input past the limits gets one clear message, and what is beside it is still processed."""

import json
import re
import struct

import numpy as np
import pytest
import safetensors.torch
import soundfile

import sedsep
from sedsep import UserError
from sedsep.cli.main import main


@pytest.mark.parametrize(
    ("rate", "channels", "message"),
    [(1, 1, "rate of 1 Hz"), (10**9, 1, "rate of 1000000000 Hz"), (8000, 300, "300 channels")],
)
def test_absurd_rates_and_channels(detector, tmp_path, rate, channels, message):
    samples = np.zeros((400, channels), np.int16)
    soundfile.write(path := tmp_path / "a.wav", samples, rate)
    model = sedsep.load(detector)
    for arguments in [path], [samples, rate]:
        with pytest.raises(UserError, match=message):
            model.detect(*arguments)


def test_an_absurd_length(detector):
    month = np.broadcast_to(np.float32(0), 8000 * 86400 * 30)
    with pytest.raises(UserError, match=r"lasts 30\.0 days"):
        sedsep.load(detector).detect(month, 8000)


@pytest.mark.parametrize("format", ["tsv", "json", "raven", "audacity"])
def test_names_that_would_break_a_table(detector, record, tmp_path, caplog, format):
    sound = record("in/good.wav").read_bytes()
    for name in "a\r.wav", "b\n.wav", "c\t.wav", "d\udcff.wav", "e\n/f.wav":
        (path := tmp_path / "in" / name).parent.mkdir(exist_ok=True)
        path.write_bytes(sound)
    out = tmp_path / "out"
    options = ["--output", out / "events", "--format", format, "--scores", tmp_path / "scores"]
    assert main(["detect", *map(str, [detector, tmp_path / "in", *options])]) == 1
    assert caplog.text.count("Rename it.") == 5
    (written,) = [p for p in out.rglob("*") if p.is_file() and ".resume" not in str(p)]
    assert "low" in written.read_text()
    assert len(sedsep.load(detector).detect(tmp_path / "in" / "d\udcff.wav")) == 1


def test_a_recording_without_the_upper_band_is_named(detector, record, caplog):
    paths = [record("narrow.wav", rate=4000), record("wide.wav", rate=8000)]
    sedsep.load(detector).detect_files(paths)
    (line,) = [each for each in caplog.messages if "upper band, 2 to 4 kHz" in each]
    assert "narrow.wav" in line and "wide.wav" not in line


def with_description(model, text):
    safetensors.torch.save_file(safetensors.torch.load_file(model), model, {"sedsep": text})
    return model


def description_of(model):
    data = model.read_bytes()
    header = json.loads(data[8:][: struct.unpack_from("<Q", data)[0]])
    return json.loads(header["__metadata__"]["sedsep"])


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("clip_seconds", 1e6, "clip_seconds: .* 600"),
        ("sample_rate", 10**9, "sample_rate: .* 768000"),
        ("detector.head.hidden", 200_000, "weights do not fit"),
        ("detector.head.hidden", 4000, "weights do not fit"),
        ("detector.encoder.channels", [10**12], "weights do not fit"),
        ("detector.features.window", 10**9, "window: .* 32768"),
        ("separator.network.blocks", 60, "blocks: .* 16"),
        ("separator.stft", {"window": 2**15, "hop": 1}, "Raise `hop`"),
    ],
)
def test_a_model_file_with_an_absurd_size(make_model, key, value, message):
    model = make_model(key.split(".")[0] if "." in key else "detector")
    part = description = description_of(model)
    *parents, last = key.split(".")
    for parent in parents:
        part = part[parent]
    part[last] = value
    with pytest.raises(UserError, match=f"{model.name}: .*{message}"):
        sedsep.load(with_description(model, json.dumps(description)))


@pytest.mark.parametrize("depth", [40, 100_000])
def test_a_deeply_nested_description(detector, depth):
    with_description(detector, '{"format_version": 2, "a": ' + "[" * depth + "]" * depth + "}")
    with pytest.raises(UserError, match="nested over 32 levels"):
        sedsep.load(detector)


@pytest.mark.parametrize("override", ["head.hidden=200000", f"head.hidden={10**30}"])
def test_an_absurd_configuration(override):
    with pytest.raises(UserError, match="too large"):
        sedsep.build_detector("quick", ["a"], overrides=override)


def test_the_docs_state_every_limit(repository):
    stated = re.sub(r"(?<=\d),(?=\d)", "", (repository / "docs/limits.md").read_text())
    units = {"": 1, " MB": 10**6, " days": 86400}
    numbers = {
        float(number) * size
        for unit, size in units.items()
        for number in re.findall(rf"(\d+(?:\.\d+)?){unit}", stated)
    }
    for name, limit in vars(sedsep.limits).items():
        assert not name.startswith(("MIN_", "MAX_")) or limit in numbers, name
