"""Timing one side of a benchmark."""

import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import torch

MIN_SECONDS = 2


class Timing(NamedTuple):
    seconds: float
    warm_up: float = 0.0
    """How much longer the first call took."""


def timed(work: Callable[[], object]) -> Timing:
    """The median of the calls after a first one: as many as take `MIN_SECONDS`, so at least one."""
    times = []
    while sum(times[1:]) < MIN_SECONDS:
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return Timing(median(times[1:]), max(times[0] - median(times[1:]), 0))
