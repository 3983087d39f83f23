"""Running networks in threads, while the caller decodes the next input and writes the last."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from sedsep.inference.base_pipeline import BasePipeline

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(
    function: Callable[[T], R], items: Iterator[T], pipeline: BasePipeline, most_workers: int
) -> Iterator[R]:
    """`map`, in order, in workers that divide the pipeline's threads and run a few items ahead.

    Threads that split each small operation between them mostly wait for one another, above all on
    a busy machine. With a batch each, they do not.
    """
    threads = pipeline.threads
    first = list(islice(items, max(min(threads, most_workers), 2)))
    if len(first) < 2:
        # A new thread would have to start its own OpenMP threads and allocate its own memory.
        yield from map(function, first)
        return
    workers = min(len(first), threads, most_workers)
    pool = ThreadPoolExecutor(
        workers, initializer=pipeline.use_threads, initargs=(threads // workers,)
    )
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
        pipeline.use_threads(threads)
