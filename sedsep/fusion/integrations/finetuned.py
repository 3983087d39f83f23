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

    def each(self, scaled: Tensor, embeddings: Tensor | None = None) -> list[Prediction]:
        apart = [one_by_one(each) for each in (scaled, embeddings) if each is not None]
        predictions = []
        for member in super().each(*apart):
            parts = [part.unflatten(0, scaled.shape[:2]) for part in member]
            predictions.append(Prediction(*(part[:, 0] for part in parts)))
            predictions.append(Prediction(*(part[:, 1:].amax(1) for part in parts)))
        return predictions


# A large p comes close to the maximum that the detector was trained with.
RULES = Rules("fine-tuning", pooling=LateFusion(p=10), student=SourceListener)
