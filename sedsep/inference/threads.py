"""Running networks in threads, while the caller decodes the next input and writes the last."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(function: Callable[[T], R], items: Iterator[T], most_workers: int) -> Iterator[R]:
    """`map`, in order, in worker threads that divide torch's threads and run a few items ahead.

    Threads that split each small operation between them mostly wait for one another, above all on
    a busy machine. With a batch each, they do not.
    """
    threads = torch.get_num_threads()
    first = list(islice(items, max(min(threads, most_workers), 2)))
    if len(first) < 2:
        # A new thread would have to start its own OpenMP threads and allocate its own memory.
        yield from map(function, first)
        return
    workers = min(len(first), threads, most_workers)
    pool = ThreadPoolExecutor(workers, initializer=_set_threads, initargs=(threads // workers,))
    try:
        pending = deque(pool.submit(function, item) for item in first)
        del first
        for item in items:
            pending.append(pool.submit(function, item))
            yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _set_threads(threads: int) -> None:
    # A thread's first get_num_threads() resets its count to the process's, so call it first.
    torch.get_num_threads()
    torch.set_num_threads(threads)
