"""GPUs that cannot be used are made up here, from the answers that PyTorch and nvidia-smi give."""

import os
import sys
import warnings

import numpy as np
import pytest
import torch

from sedsep.errors import UserError
from sedsep.training import devices, gpus

CUDA_13_KERNELS = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
TOO_OLD = "The NVIDIA driver on your system is too old (found version 12040). Please update it."


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """`machine(driver, capability)` gives this process one GPU, and a PyTorch for CUDA 13."""

    def machine(driver, capability, built_for="13.0"):
        starts = bool(built_for) and driver >= 580

        def is_available():
            if built_for and not starts:
                warnings.warn(f"CUDA initialization: {TOO_OLD}", stacklevel=1)
            return starts

        def init():
            raise AssertionError("Torch not compiled with CUDA enabled")

        answer = f"{driver}.54.03, {capability[0]}.{capability[1]}"
        script = f'#!/bin/sh\n[ "$1" = -L ] && echo "GPU 0: X" || echo "{answer}"\n'
        (tmp_path / "nvidia-smi").write_text(script)
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", built_for)
        monkeypatch.setattr(torch.cuda, "init", init)
        monkeypatch.setattr(torch.cuda, "is_available", is_available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(bool(built_for)))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla X")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13_KERNELS)

    return machine


@pytest.fixture
def working_gpu(machine, monkeypatch):
    machine(580, (8, 9))
    ones = torch.ones
    monkeypatch.setattr(torch, "ones", lambda size, device: ones(size))


@pytest.mark.parametrize(
    ("driver", "capability", "built_for", "cause", "wheel"),
    [
        (550, (8, 0), "13.0", "driver is too old", "2.14.1+cu126"),
        (570, (12, 0), "13.0", "driver is too old", "2.11.0+cu128"),
        (580, (7, 0), "13.0", "no kernels for the Tesla X (compute capability 7.0)", "+cu126"),
        (580, (9, 0), None, "built without CUDA", "+cu130"),
        (510, (7, 0), None, "Update the driver to 525", "+cu126"),
    ],
)
def test_an_unusable_gpu_is_an_error_if_asked_for_and_otherwise_left_out(
    machine, caplog, driver, capability, built_for, cause, wheel
):
    machine(driver, capability, built_for)
    for ask in (lambda: devices.pick_device(1), lambda: devices.open_device("cuda")):
        with pytest.raises(UserError) as refusal:
            ask()
        assert cause in str(refusal.value)
        assert f"{sys.executable} -m pip install torch==" in str(refusal.value)
        assert f"{wheel} --index-url {gpus.WHEEL_INDEX}/{wheel[-5:]}" in str(refusal.value)
    assert devices.pick_device(0).type == "cpu"
    assert not caplog.text
    assert devices.pick_device().type == "cpu"
    assert "Using the CPU, because" in caplog.text
    assert cause in caplog.text


def test_a_gpu_that_no_build_supports_gets_no_install_command(machine):
    machine(580, (3, 7))
    with pytest.raises(UserError, match="knows of no build"):
        devices.count_gpus(1)


def test_a_busy_gpu_is_not_picked(machine, monkeypatch, caplog):
    def refuse(*_, **__):
        raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable\nMore.")

    machine(580, (8, 0))
    monkeypatch.setattr(torch, "ones", refuse)
    assert devices.pick_device().type == "cpu"
    assert "busy or unavailable" in caplog.text
    with pytest.raises(UserError, match=r"--ngpu 1: .*busy or unavailable\.$"):
        devices.pick_device(1)


def test_a_working_gpu_is_the_default_and_no_more_can_be_asked_for(working_gpu):
    assert [devices.count_gpus(ngpu) for ngpu in (None, 0, 1)] == [1, 0, 1]
    assert [str(devices.pick_device(ngpu)) for ngpu in (None, 0, 1)] == ["cuda:0", "cpu", "cuda:0"]
    with pytest.raises(UserError, match="--ngpu 2: this machine has 1 usable GPU"):
        devices.count_gpus(2)
    with pytest.raises(UserError, match="'cuda:1': this machine has 1 usable GPU"):
        devices.open_device("cuda:1")


def test_gpus_that_are_hidden_after_cuda_has_started_are_left_alone(working_gpu, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.pick_device().type == "cpu"


@pytest.mark.parametrize(
    ("capability", "architectures", "runs"),
    [
        ((8, 9), ["sm_80", "sm_90"], True),
        ((8, 0), ["sm_75", "sm_86"], False),
        ((12, 0), ["sm_80", "sm_90"], False),
        ((12, 0), ["sm_80", "compute_90"], True),
        ((10, 3), ["sm_100"], True),
        ((9, 0), ["gfx90a", "gfx942"], True),
    ],
)
def test_kernels_run_by_nvidias_rules_of_compatibility(capability, architectures, runs):
    assert gpus.has_kernels(capability, architectures) == runs


def test_float32_turns_tf32_off_and_the_description_says_so(working_gpu, monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", devices.has_bfloat16.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        monkeypatch.delenv("SEDSEP_PRECISION", raising=False)
        assert devices.describe_device(devices.pick_device()) == "cuda:0 (Tesla X) in bfloat16"
        assert torch.backends.cudnn.allow_tf32
        monkeypatch.setenv("SEDSEP_PRECISION", "float32")
        assert devices.describe_device(devices.pick_device()) == "cuda:0 (Tesla X) in float32"
        assert not torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "xpu:99", "hpu", "meta"])
def test_an_absent_device_is_named(name):
    with pytest.raises(UserError, match=f"'{name}'"):
        devices.open_device(name)


def test_input_moves_to_any_device():
    assert devices.to_device(np.zeros(3), torch.device("meta")).device.type == "meta"
    assert not devices.has_bfloat16(torch.device("mps"))


@pytest.mark.parametrize(
    ("device", "cores", "processes", "spare"),
    [("cpu", 16, 1, 0), ("cuda", 16, 1, 15), ("cuda", 8, 4, 1), ("cuda", 2, 4, 0)],
)
def test_training_processes_share_the_cores(monkeypatch, device, cores, processes, spare):
    monkeypatch.setattr(devices, "usable_cores", lambda: cores)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    assert devices.spare_cores(torch.device(device)) == spare
