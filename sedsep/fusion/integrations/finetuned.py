"""Late integration, after fine-tuning the detector on separated sources."""

from torch import Tensor

from sedsep.detection.detector import Detector
from sedsep.detection.head import Prediction
from sedsep.fusion.pooling import LateFusion
from sedsep.fusion.rules import Rules, one_by_one


class SourceListener(Detector):
    """Predicts from the mixture and from its sources, so that both predictions are trained.

    Labels say what is in a clip, and not which source holds it. So scores are max-pooled over the
    sources, and a class that is absent has to be absent from all of them.
    """

    def _from_log_mels(self, scaled: Tensor, embeddings: Tensor | None) -> list[Prediction]:
        embeddings = None if embeddings is None else one_by_one(embeddings)
        return _by_clip(super()._from_log_mels(one_by_one(scaled), embeddings), len(scaled))

    def _from_embeddings(self, embeddings: Tensor | None, frames: int) -> list[Prediction]:
        if embeddings is None:
            return []
        return _by_clip(super()._from_embeddings(one_by_one(embeddings), frames), len(embeddings))


def _by_clip(of_signals: list[Prediction], clips: int) -> list[Prediction]:
    """Two predictions for each network: that of the mixtures, and that of their sources."""
    predictions = []
    for network in of_signals:
        parts = [part.unflatten(0, (clips, -1)) for part in network]
        predictions.append(Prediction(*(part[:, 0] for part in parts)))
        predictions.append(Prediction(*(part[:, 1:].amax(1) for part in parts)))
    return predictions


# A large p comes close to the maximum that the detector was trained with.
RULES = Rules("fine-tuning", pooling=LateFusion(p=10), student=SourceListener)
