"""The process around a training: starting its workers, stopping on request, and its log."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from sedsep.errors import UserError
from sedsep.jobs import REQUEUE_STATUS
from sedsep.provenance import DONE
from sedsep.training import distributed

logger = logging.getLogger(__name__)

STOP = ".stop"
"""A file asks training to stop, since it reaches every process of every node."""


def start_workers(words: Sequence[str], output: Path, processes: int, nodes: int) -> None:
    """Have torchrun run `sedsep` with `words` in `processes` on this node, one of `nodes`."""
    torchrun = [sys.executable, "-m", "torch.distributed.run"]
    torchrun += [f"--nproc-per-node={processes}", f"--nnodes={nodes}"]
    if nodes == 1:
        torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    elif "SEDSEP_NODE_RANK" not in os.environ:
        raise UserError("--num-nodes needs a job of slurm.py, which starts a task on each node.")
    else:
        torchrun += [f"--node-rank={os.environ['SEDSEP_NODE_RANK']}"]
        torchrun += [f"--master-addr={os.environ['MASTER_ADDR']}"]
        torchrun += [f"--master-port={os.environ['MASTER_PORT']}"]
    # torchrun inherits this, or Slurm's warning would end it before its workers have saved.
    ignoring = ["sh", "-c", 'trap "" USR1; exec "$@"', "sh"]
    with stopping_at_signals(output):
        status = subprocess.call([*ignoring, *torchrun, "-m", "--", "sedsep", *words])
        if status and not (output / STOP).exists():
            raise UserError(f"a training process of {output} failed; its error is above.")


@contextmanager
def stopping_at_signals(folder: Path) -> Iterator[None]:
    """Turn a scheduler's warning into the stop file, and a stop into the status that requeues."""
    stop, is_worker = folder / STOP, distributed.is_worker()
    folder.mkdir(parents=True, exist_ok=True)
    if not is_worker:
        stop.unlink(missing_ok=True)
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGUSR1, signal.SIGTERM) if is_main_thread else ()
    before = [signal.signal(number, lambda *_: stop.touch()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
    if not is_worker and stop.exists() and not (folder / DONE).exists():
        logger.info("Saved %s. The same command resumes from here.", folder)
        raise SystemExit(REQUEUE_STATUS)


@contextmanager
def logging_to(folder: Path) -> Iterator[None]:
    """The first process also logs to `train.log`, and the others only warn."""
    package = logging.getLogger("sedsep")
    level = package.level
    package.setLevel(logging.WARNING if distributed.rank() else logging.INFO)
    handler = logging.FileHandler(folder / "train.log", encoding="utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    package.addHandler(handler)
    try:
        yield
    finally:
        package.removeHandler(handler)
        package.setLevel(level)
        handler.close()


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        lacking = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not lacking and "can't allocate memory" not in str(error):
            raise
        raise UserError(
            "training ran out of memory; the last checkpoint is untouched. Ask for more memory or "
            "more GPUs, which share each batch, or lower the sizes under `batch`."
        ) from None
