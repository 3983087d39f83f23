"""The other tests see no GPU. Those in `on_gpu.py` run in a process of their own, which has one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.parametrize("gpu", ["simulated", "real"])
def test_training_and_inference_on_a_gpu(gpu, tmp_path):
    machines_gpus = os.environ["MACHINE_GPUS"].split()
    if not torch.version.cuda:
        pytest.skip("needs a PyTorch that was built for CUDA")
    if gpu == "simulated" and not shutil.which("g++"):
        pytest.skip("needs g++")
    if gpu == "real" and not machines_gpus:
        pytest.skip("needs an NVIDIA GPU")
    environment = os.environ | {"TESTED_GPU": machines_gpus[0] if gpu == "real" else gpu}
    tests = Path(__file__).with_name("on_gpu.py")
    options = ["--basetemp", tmp_path, "-p", "no:cacheprovider", "--show-capture", "no"]
    command = [sys.executable, "-m", "pytest", tests, *options]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
