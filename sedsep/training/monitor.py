"""The progress bar, log lines and TensorBoard curves of a training run."""

import logging
from contextlib import ExitStack
from pathlib import Path

from tqdm.contrib.logging import logging_redirect_tqdm

from sedsep.progress import progress
from sedsep.training import distributed

logger = logging.getLogger(__name__)


class Monitor(ExitStack):
    """Only rank 0 reports anything."""

    def __init__(self, folder: Path, step: int, steps: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        super().__init__()
        self.active = distributed.rank() == 0
        if self.active:
            # Purging hides what a killed run logged after its last checkpoint.
            curves = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)
            self.curves = self.enter_context(curves)
            self.bar = self.enter_context(progress(None, folder.name, initial=step, total=steps))
            self.enter_context(logging_redirect_tqdm())

    def trained(self, step: int, losses: dict[str, float]) -> None:
        if self.active:
            self._plot("loss", step, losses)
            self.bar.set_postfix(loss=f"{sum(losses.values()):.3f}", refresh=False)
            self.bar.update(step - self.bar.n)

    def validated(self, step: int, scores: dict[str, float]) -> None:
        if self.active:
            self._plot("validation", step, scores)
            summary = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
            logger.info("Step %d of %d: %s", step, self.bar.total, summary)

    def _plot(self, group: str, step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.curves.add_scalar(f"{group}/{name}", value, step)
