"""A recipe small enough to run many times: tones at 8 kHz, and networks of a few channels."""

import contextlib
import io
import json
import logging
import os
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import soundfile

from sedsep.cli.main import main

FILES = {
    "recipe.yaml": """
tasks: [detection, separation]
sample_rate: 8000
clip_seconds: 2
soundbank: ../sounds
mixed_sets:
  strong: {kind: strong, uses: [train], split: train, clips: 16}
  weak: {kind: weak, uses: [train], split: train, clips: 8}
  unlabelled: {kind: unlabelled, uses: [train], split: train, clips: 8}
  validation: {kind: strong, uses: [validation, tuning], split: validation, clips: 11}
  eval: {kind: strong, uses: [test], split: eval, clips: 9}
  dry_train: {kind: separation, family: dry, uses: [train], split: train, clips: 12}
  dry_validation: {kind: separation, family: dry, uses: [validation], split: validation, clips: 5}
  dry_eval: {kind: separation, family: dry, uses: [test], split: eval, clips: 6}
  stems_train: {kind: strong, family: paired, uses: [], split: train, clips: 8, stems: true}
  stems_validation: {kind: strong, family: paired, uses: [], split: validation, clips: 5,
    stems: true}
""",
    "detector/quick.yaml": """
features: {window: 256, hop: 256, mels: 16}
encoder: {type: gated, channels: [8, 16], pooling: [[2, 2], [1, 2]], dropout: 0.1}
head: {rnn: lstm, hidden: 16, layers: 1, dropout: 0.1}
batch: {strong: 4, weak: 2, unlabelled: 2}
augmentation: {mixup: 0.3, overlay: 0.3, time_shift: true, filter_db: 3, frequency_mask: 0.1}
training: {epochs: 20, validations: 4, learning_rate: 0.02}
""",
    "separator/quick.yaml": """
stft: {window: 128, hop: 64}
compression: 0.3
network: {type: tdcn, channels: 16, hidden: 16, blocks: 2, repeats: 1}
batch: {clips: 2, seconds: 1}
loss: {inactive_from: 0.5}
training: {epochs: 10, validations: 4, optimizer: muon, learning_rate: 0.01}
""",
}


def sedsep(*words, status=0):
    """Run a command and its jobs in this process, and return all that it printed or logged."""

    def submit(cmd, log, command, jobs, **_):
        for job in range(1, jobs + 1):
            assert main([*command[3:-1], str(job)]) == 0, output.getvalue()

    output = io.StringIO()
    handler, logger = logging.StreamHandler(output), logging.getLogger("sedsep")
    logger.addHandler(handler)
    with (
        mock.patch("sedsep.recipe.launch.submit", submit),
        mock.patch.dict(os.environ),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        try:
            returned = main(list(map(str, words)))
        finally:
            logger.removeHandler(handler)
    assert returned == status, output.getvalue()
    return output.getvalue()


@pytest.fixture(name="command")
def command_fixture():
    return sedsep


@dataclass(frozen=True)
class Recipe:
    folder: Path
    workdir: Path

    def start(self, *options, env=None, program=()):
        command = [
            *(program or [self.folder / "run.sh"]),
            "--workdir",
            self.workdir,
            "--nj",
            "2",
            *options,
        ]
        command += [] if "--ngpu" in options else ["--ngpu", "0"]
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.folder.parent,
            env=os.environ | {"OMP_NUM_THREADS": "1"} | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run_script(self, *options, status=0, env=None):
        """Through run.sh and the real launchers."""
        process = self.start(*options, env=env)
        output = process.communicate()[0]
        assert process.returncode == status, output
        assert "Traceback" not in output
        return output

    def run(self, *options, status=0):
        """The same commands and jobs, all in this process."""
        places = "--recipe-dir", self.folder, "--workdir", self.workdir
        with contextlib.chdir(self.folder.parent):
            return sedsep("run", *places, "--nj", 2, "--ngpu", 0, *options, status=status)

    def stage(self, number, *options, **expected):
        return self.run("--stage", number, "--stop-stage", number, *options, **expected)

    def in_folder(self, workdir):
        return replace(self, workdir=workdir)

    def copied_to(self, workdir):
        shutil.copytree(self.workdir, workdir)
        return self.in_folder(workdir)

    @property
    def results(self):
        return json.loads((self.workdir / "exp/results.json").read_text())

    @property
    def models(self):
        return {
            path.name: path.read_bytes() for path in self.workdir.glob("exp/models/*.safetensors")
        }


@pytest.fixture(scope="session")
def tiny(repository, tmp_path_factory):
    root = tmp_path_factory.mktemp("my recipes")
    folder = root / "tiny one"
    shutil.copytree(repository / "egs/TEMPLATE", folder)
    for name, text in FILES.items():
        (folder / "conf" / name).write_text(text)
    for label, hertz in ("low", 300), ("middle", 1000), ("high", 2800):
        (root / "sounds" / label).mkdir(parents=True)
        for take in range(8):
            seconds = np.arange(3000 + 400 * take) / 8000
            tone = 0.3 * np.sin(2 * np.pi * hertz * (1 + take / 50) * seconds)
            soundfile.write(root / "sounds" / label / f"{take}.wav", tone, 8000)
    return Recipe(folder, root / "work dir")


@pytest.fixture(scope="session")
def finished(tiny):
    """An unbroken run, which tests copy before they change anything."""
    tiny.run_script()
    return tiny
