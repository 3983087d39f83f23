"""The training loop."""

import logging
import math
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from sedsep.errors import UserError, counted
from sedsep.training import distributed
from sedsep.training.checkpoint import TrainingState
from sedsep.training.devices import describe_device, mixed_precision
from sedsep.training.monitor import Monitor
from sedsep.training.optimizers import build_optimizer
from sedsep.training.schedule import TrainingConfig
from sedsep.training.task import Task

logger = logging.getLogger(__name__)

STEPS_BETWEEN_SYNCS = 20
SECONDS_BETWEEN_CHECKPOINTS = 300


class Trainer:
    """Trains `task` in `folder`, from the checkpoint there if there is one."""

    def __init__(
        self, task: Task, config: TrainingConfig, folder: Path, seed: int, device: torch.device
    ) -> None:
        torch.backends.cudnn.benchmark = True
        self.task, self.config, self.seed, self.device = task.to(device), config, seed, device
        self.folder, self.checkpoint = folder, folder / "checkpoint.safetensors"
        self.steps = config.steps(task.steps_per_epoch)
        logger.info("Training for %s on %s", counted(self.steps, "step"), describe_device(device))
        self.state = TrainingState(task, build_optimizer(task, config))
        if self.checkpoint.exists():
            self.state.load(self.checkpoint)
            logger.info("Resuming at step %d of %d", self.state.step, self.steps)
        self._compute_losses: nn.Module = task
        if distributed.world_size() > 1:
            # DDP warns about the strides of dimensions of size 1, which do not matter.
            warnings.filterwarnings("ignore", "Grad strides do not match")
            self._compute_losses = DistributedDataParallel(task)
        self._recent_losses: dict[str, list[Tensor]] = defaultdict(list)

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> bool:
        """Train to the end, load the best weights into `task.result()`, and return True.

        If `should_stop` says so, save a checkpoint and return False instead.
        """
        validations = set(np.linspace(0, self.steps, self.config.validations + 1).astype(int))
        saved_at = time.monotonic()
        with Monitor(self.folder, self.state.step, self.steps) as monitor:
            while not self._is_finished():
                self.step()
                validating = self.state.step in validations
                if not validating and self.state.step % STEPS_BETWEEN_SYNCS:
                    continue
                losses = self._collect_losses()
                monitor.trained(self.state.step, losses)
                if validating:
                    monitor.validated(self.state.step, self._validate(losses))
                overdue = time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS
                stop, overdue = np.any(distributed.gather((should_stop(), overdue)), axis=0)
                if validating or stop or overdue:
                    self._save()
                    saved_at = time.monotonic()
                if stop and not self._is_finished():
                    return False
        self.task.result().load_state_dict(self.state.best_weights)
        return True

    def _is_finished(self) -> bool:
        if self.state.step >= self.steps or not (self.config.patience and self.state.history):
            return self.state.step >= self.steps
        since_best = np.argmax([record["score"] for record in reversed(self.state.history)])
        return bool(since_best >= self.config.patience)

    def step(self) -> None:
        step, optimizer = self.state.step, self.state.optimizer
        seed_torch(self.device, self.seed, step, distributed.rank())
        with mixed_precision(self.device):
            losses = self._compute_losses(step, step / self.steps)
        torch.stack(list(losses.values())).sum().backward()
        if self.config.max_gradient_norm:
            nn.utils.clip_grad_norm_(
                self.task.parameters(), self.config.max_gradient_norm, foreach=True
            )
        for group in optimizer.param_groups:
            group["lr"] = self.config.rate(step, self.steps)
        optimizer.step()
        optimizer.zero_grad()
        self.task.after_step(step)
        for name, loss in losses.items():
            self._recent_losses[name].append(loss.detach())
        self.state.step += 1

    def _collect_losses(self) -> dict[str, float]:
        """Mean losses since the last call: the one place where the loop waits for the device."""
        own = {name: torch.stack(each).mean().item() for name, each in self._recent_losses.items()}
        self._recent_losses.clear()
        ranks = distributed.gather(own)
        losses = {name: float(np.mean([rank[name] for rank in ranks])) for name in own}
        if not all(map(math.isfinite, losses.values())):
            raise self._diverged()
        return losses

    def _validate(self, losses: dict[str, float]) -> dict[str, float]:
        distributed.share_buffers(self.task)
        self.task.eval()
        with torch.no_grad(), mixed_precision(self.device):
            scores = self.task.validate()
        self.task.train()
        if all(scores["score"] >= earlier["score"] for earlier in self.state.history):
            weights = self.task.result().state_dict()
            self.state.best_weights = {name: value.clone() for name, value in weights.items()}
        self.state.history.append({"step": self.state.step, "loss": sum(losses.values())} | scores)
        return scores

    def _save(self) -> None:
        if not all(value.isfinite().all() for value in self.task.state_dict().values()):
            raise self._diverged()
        if distributed.rank() == 0:
            self.state.save(self.checkpoint)

    def _diverged(self) -> UserError:
        return UserError(
            f"{self.folder}: the loss or the weights became non-finite by step {self.state.step}. "
            "The last checkpoint is untouched. Lower training.learning_rate, or set "
            "training.max_gradient_norm."
        )


def seed_torch(device: torch.device, *entropy: int) -> None:
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
