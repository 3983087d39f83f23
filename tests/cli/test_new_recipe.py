import os
import re
import subprocess
import sysconfig

import numpy as np
import pytest
import soundfile

from sedsep.cli.main import main
from sedsep.config import load_config
from sedsep.detection.config import DetectorConfig
from sedsep.inference.pipeline import Pipeline
from sedsep.recipe.config import RecipeConfig

from ..own_data import record, write_events

OWN = ["--audio", "audio", "--labels", "labels.tsv"]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labelled(tmp_path, seconds=1, rate=16000):
    record(tmp_path / "audio" / "a.wav", seconds, rate)
    write_events(tmp_path / "labels.tsv", [("a.wav", 0.1, 0.2, "dog")])


def settings(folder):
    return load_config(RecipeConfig, folder / "conf" / "recipe.yaml")


@pytest.mark.parametrize(
    ("rate", "seconds", "clip", "scale"),
    [
        (16000, 30, 10, "htk"),
        (16000, 4, 4, "htk"),
        (48000, 5, 3, "htk"),
        (192000, 2, 0.8, "linear"),
    ],
)
def test_the_band_is_kept_and_the_clip_suits(tmp_path, rate, seconds, clip, scale):
    labelled(tmp_path, seconds, rate)
    assert main(["new-recipe", "new", *OWN]) == 0
    recipe = settings(tmp_path / "new")
    assert (recipe.sample_rate, recipe.clip_seconds, recipe.tasks) == (rate, clip, ("detection",))
    detector = load_config(DetectorConfig, tmp_path / "new/conf/detector/quick.yaml")
    assert detector.features.mel_scale == scale


def test_a_clip_holds_a_weakly_labelled_recording(tmp_path, caplog):
    record(tmp_path / "audio" / "a.wav", 15, 48000)
    (tmp_path / "labels.tsv").write_text("filename\tevent_labels\na.wav\tdog\n")
    assert main(["new-recipe", "new", *OWN, "--sample-rate", "16000"]) == 0
    assert settings(tmp_path / "new").clip_seconds == 15
    assert "lose what lies above 8 kHz" in caplog.text


def test_a_small_soundbank_gets_small_sets(tmp_path):
    for take in range(5):
        record(tmp_path / "sounds" / "pump" / f"{take}.wav", 0.5)
    assert main(["new-recipe", "new", "--soundbank", "sounds"]) == 0
    assert max(each.clips for each in settings(tmp_path / "new").mixed_sets.values()) < 100
    assert main(["check", "new"]) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["audio", *OWN], "exists already"),
        (["new", "--audio", "audio"], "give --audio with --labels"),
        (["new", *OWN, "--soundbank", "audio"], "only --soundbank"),
        (["new", *OWN, "--sample-rate", "0"], "sample_rate"),
        (["new", "--audio", "audio", "--labels", "."], "would be read as data"),
        (["new", "--audio", "audio", "--labels", "other.tsv"], "b.wav, which is missing"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, capsys, arguments, cause):
    labelled(tmp_path)
    write_events(tmp_path / "other.tsv", [("b.wav", 0, 1, "dog")])
    before = set(tmp_path.rglob("*"))
    assert main(["new-recipe", *arguments]) == 1
    assert cause in capsys.readouterr().err
    assert set(tmp_path.rglob("*")) == before


def test_a_recipe_is_self_contained_and_runs_with_no_environment_active(tmp_path):
    labelled(tmp_path)
    (folder := tmp_path / "my recipe").mkdir()
    assert main(["new-recipe", folder.name, *OWN]) == 0
    assert not any(path.is_symlink() for path in folder.rglob("*"))
    command = [folder / "run.sh", "--stop-stage", "0"]
    subprocess.run(command, cwd="/", env={"PATH": os.defpath}, check=True)


def test_the_guide_works(tmp_path, repository):
    (tmp_path / "tables").mkdir()
    raven = "Selection\tBegin Time (s)\tEnd Time (s)\tSpecies\n1\t0.2\t0.9\twren\n2\t1\t1.6\towl\n"
    for name in "abc":
        record(tmp_path / "recordings" / f"{name}.WAV", 2)
        (tmp_path / "tables" / f"{name}.Table.1.selections.txt").write_text(raven)
        for path in (f"pond/{name}", f"sounds/pump/{name}", f"stems/{name}/1", f"stems/{name}/2"):
            record(tmp_path / f"{path}.wav", 1, 22050)
    rows = [(f"{name}.wav", 0.2, 0.8, label) for name in "abc" for label in ("frog", "owl")]
    write_events(tmp_path / "pond.csv", rows)
    guide = (repository / "docs" / "own-data.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"^```sh\n(.*?)^```", guide, re.DOTALL | re.MULTILINE))
    environment = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}:{os.defpath}"}
    subprocess.run(["bash", "-euc", script], env=environment, check=True)

    assert (tmp_path / "found.tsv").is_file() and (tmp_path / "birds/exp/RESULTS.md").is_file()
    birds = Pipeline.load(tmp_path / "birds/exp/models/detector.safetensors")
    frogs = Pipeline.load(next(tmp_path.glob("frogs/exp/detector_*/model.safetensors")))
    assert (frogs.description.classes, frogs.description.sample_rate) == (("frog", "owl"), 16000)
    log = next(tmp_path.glob("frogs/exp/detector_*/train.log")).read_text()
    assert birds.description.classes == ("owl", "wren") and "tensors and 1 classes" in log


def call(path, rate, hertz, seconds, rumble=0.0):
    """A tone at 0.4 to 0.7 s, or throughout a shorter file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng, times = np.random.default_rng(hertz), np.arange(round(seconds * rate)) / rate
    is_on = (abs(times - 0.55) < 0.15) | (seconds < 0.7)
    waveform = 0.02 * is_on * np.sin(2 * np.pi * hertz * times) + rng.normal(0, 1e-3, len(times))
    soundfile.write(path, waveform + rumble * np.sin(2 * np.pi * 700 * times), rate)


@pytest.mark.parametrize("source", ["soundbank", "strong", "weak"])
@pytest.mark.parametrize(
    ("fast_files", "hertz", "expected"), [(3, 45000, 192000), (3, 3000, 16000), (6, 3000, 16000)]
)
def test_the_rate_is_one_at_which_every_class_is_heard(
    tmp_path, source, fast_files, hertz, expected
):
    files = {f"dog/{n}.wav": (16000, 500 + 170 * n) for n in range(4)}
    files |= {f"bat/{n}.wav": (192000, hertz + 310 * n) for n in range(fast_files)}
    for name, sound in files.items():
        call(tmp_path / "audio" / name, *sound, *((0.5,) if source == "soundbank" else (2, 0.3)))
    write_events(tmp_path / "labels.tsv", [(name, 0.4, 0.7, name[:3]) for name in files])
    if source == "weak":
        rows = [f"{name}\t{name[:3]}\n" for name in files]
        (tmp_path / "labels.tsv").write_text("".join(["filename\tevent_labels\n", *rows]))
    data = ["--soundbank", "audio"] if source == "soundbank" else OWN
    assert main(["new-recipe", "new", *data]) == 0
    assert settings(tmp_path / "new").sample_rate == expected


@pytest.mark.parametrize(
    ("rate", "offset", "is_there", "said", "presets"),
    [
        (16000, 1.5, True, "YAMNet: used", (True, True)),
        (16000, 1.5, False, "not used, though it would help", (False, True)),
        (16000, 0.2, True, "most events last under", (False, False)),
        (192000, 1.5, True, "does not suit a sample rate", (False, False)),
    ],
)
def test_yamnet_is_used_where_it_suits(
    tmp_path, request, caplog, rate, offset, is_there, said, presets
):
    if is_there:
        request.getfixturevalue("yamnet_path")
    record(tmp_path / "audio" / "a.wav", 2, rate)
    write_events(tmp_path / "labels.tsv", [("a.wav", 0.1, offset, "dog")])
    assert main(["new-recipe", "new", *OWN]) == 0
    assert said in caplog.text
    files = (tmp_path / f"new/conf/detector/{name}.yaml" for name in ("quick", "best"))
    assert tuple(bool(load_config(DetectorConfig, file).pretrained) for file in files) == presets
    assert ("YAMNet's weight: 0.75" in caplog.text) == presets[0]
