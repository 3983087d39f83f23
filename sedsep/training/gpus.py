"""Whether the installed PyTorch can use a GPU and, if it cannot, which build would."""

import os
import re
import shlex
import subprocess
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import torch

from sedsep.jobs.resources import visible_gpus

T = TypeVar("T")
Capability = tuple[int, int]

INSTALL_PAGE = "https://pytorch.org/get-started/locally/"
WHEEL_INDEX = "https://download.pytorch.org/whl"


class Build(NamedTuple):
    """A CUDA build of PyTorch. It runs with any driver of the same or a later major CUDA."""

    version: str
    tag: str
    cuda: int
    oldest_gpu: Capability
    newest_gpu: Capability


# In order of preference. The GPUs are those of PYTORCH_RELEASES_CODE_CC in torch.cuda.
BUILDS = (
    Build("2.14.1", "cu130", 13, (7, 5), (12, 9)),
    Build("2.14.1", "cu126", 12, (5, 0), (9, 9)),
    Build("2.11.0", "cu128", 12, (7, 5), (12, 9)),
)
FIRST_DRIVER_OF_CUDA = {12: 525, 13: 580}


def has_gpu() -> bool:
    """Whether this process can see a GPU, usable or not."""
    # This is how `--ngpu 0` hides the GPUs, and CUDA reads the variable only once, as it starts.
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return False
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.device_count() > 0 or bool(visible_gpus())


def gpu_name(index: int) -> str:
    return _ask_cuda(torch.cuda.get_device_name, index) or "GPU"


def gpu_problem(index: int) -> str | None:
    """Why GPU `index` cannot be used, and the remedy; None if it can. Takes no GPU memory."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        is_available, count = torch.cuda.is_available(), torch.cuda.device_count()
    if not is_available:
        return _why_unavailable([str(warning.message) for warning in caught or []])
    if index >= count:
        return f"this machine has {count} usable GPU{'s' * (count != 1)}."
    capability = _ask_cuda(torch.cuda.get_device_capability, index)
    if capability and not has_kernels(capability, torch.cuda.get_arch_list()):
        # The installed build has started CUDA, so the driver is at least as new as that.
        cuda = int((torch.version.cuda or "0").partition(".")[0])
        return (
            f"PyTorch {torch.__version__} has no kernels for the {gpu_name(index)} (compute "
            f"capability {capability[0]}.{capability[1]}). {install_advice(cuda, capability)}"
        )
    return None


def has_kernels(capability: Capability, architectures: list[str]) -> bool:
    """Machine code (sm_) runs on later GPUs of its major version, and PTX on all later GPUs."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures))
    return not built or any(
        (int(major), int(minor)) <= capability
        and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in built
    )


def install_advice(driver_cuda: int, capability: Capability | None) -> str:
    """How to get a PyTorch for a GPU, whose driver supports major version `driver_cuda`."""
    fitting = [b for b in BUILDS if not capability or b.oldest_gpu <= capability <= b.newest_gpu]
    if not fitting:
        return f"sedsep knows of no build for this GPU. See {INSTALL_PAGE}"
    build = next((build for build in fitting if build.cuda <= driver_cuda), None)
    advice = "Install a build that works here:"
    if not build:
        build = min(fitting, key=lambda build: build.cuda)
        advice = f"Update the driver to {FIRST_DRIVER_OF_CUDA[build.cuda]} or later, and then run:"
    # Without the tag in the version, pip would be content with the installed build.
    wanted = [f"torch=={build.version}+{build.tag}", "--index-url", f"{WHEEL_INDEX}/{build.tag}"]
    return f"{advice}\n  {shlex.join([sys.executable, '-m', 'pip', 'install', *wanted])}"


def first_sentence(message: str) -> str:
    """The cause in one of PyTorch's messages, without the advice to its own developers."""
    return re.split(r"\.\s|\.$|\n", message.strip())[0]


def _why_unavailable(complaints: list[str]) -> str:
    # PyTorch warns only the first time that it is asked, but starting CUDA fails each time.
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        complaints.append(str(error))
    driver_cuda, capability = _ask_nvidia_smi()
    if too_old := re.search(r"too old \(found version (\d+)\)", " ".join(complaints)):
        driver_cuda = int(too_old[1]) // 1000
    built_for = torch.version.cuda
    if driver_cuda and not built_for:
        cause = f"PyTorch {torch.__version__} was built without CUDA."
    elif driver_cuda and built_for and (too_old or driver_cuda < int(built_for.partition(".")[0])):
        cause = f"the NVIDIA driver is too old for PyTorch {torch.__version__} (CUDA {built_for})."
    else:
        reason = first_sentence(complaints[0]) if complaints else "it gives no reason"
        return (
            f"PyTorch {torch.__version__} finds no usable GPU ({reason}). Check `nvidia-smi` and "
            f"CUDA_VISIBLE_DEVICES, and see {INSTALL_PAGE}"
        )
    return f"{cause} {install_advice(driver_cuda, capability)}"


def _ask_nvidia_smi() -> tuple[int | None, Capability | None]:
    """The major CUDA version of the driver, and the compute capability of the first GPU."""
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    with suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(query, capture_output=True, text=True, timeout=60).stdout
        if match := re.match(r"(\d+)[\d.]*, (\d+)\.(\d)", answer):
            driver, major, minor = map(int, match.groups())
            supported = [cuda for cuda, first in FIRST_DRIVER_OF_CUDA.items() if first <= driver]
            return max(supported, default=11), (major, minor)
    return None, None


def _ask_cuda(question: Callable[[int], T], index: int) -> T | None:
    """None if CUDA cannot say. Whether the GPU works then shows when a kernel is run on it."""
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        return question(index)
    return None
