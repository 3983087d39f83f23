"""A detector: a log-mel front end, and one network or an ensemble of them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from sedsep.detection.config import DetectorConfig
from sedsep.detection.embedding_network import EmbeddingNetwork, stretched
from sedsep.detection.head import Head, Prediction
from sedsep.detection.scaling import Scaler
from sedsep.features.logmel import LogMel
from sedsep.training.network_size import limited_size


class Network(nn.Module):
    """An encoder and a head. Its methods take the same inputs as `Detector.forward`."""

    def __init__(
        self,
        config: DetectorConfig,
        classes: int,
        encoder: Callable[[], nn.Module] | None,
        embedding_width: int,
    ) -> None:
        super().__init__()
        self.config, mels = config, config.features.mels
        self.encoder = encoder() if encoder else config.encoder.build(1, mels)
        width = config.encoder.width(mels)
        self.head = Head(config.head, width, classes)
        self.embed = None
        if embedding_width and not config.scores_embeddings_apart:
            self.embed = nn.Sequential(
                nn.LayerNorm(embedding_width), nn.Linear(embedding_width, width)
            )

    def encode(self, scaled: Tensor, embeddings: Tensor | None = None) -> Tensor:
        """The head's input, `[batch, pooled frame, width]`."""
        encoded, settings = self.encoder(scaled), self.config.encoder
        batch, _, frames, mels = scaled.shape
        settings.check_output(
            encoded, batch=batch, frame=frames // settings.time_pooling, width=settings.width(mels)
        )
        if embeddings is None or self.embed is None:
            return encoded
        return encoded + stretched(self.embed(embeddings[:, 0]), encoded.size(1))


class Detector(Network):
    """The first network of the ensemble, which also holds the others and the front end.

    `front_end`, `scaler` and `forward` are applied in that order. They are separate so that
    training can store features and augment them; `predict` does all three.
    """

    @limited_size()
    def __init__(
        self,
        config: DetectorConfig,
        classes: Sequence[str],
        sample_rate: int,
        encoder: Callable[[], nn.Module] | None = None,
        embedding_width: int = 0,
    ) -> None:
        """`encoder` builds a replacement for the configured one, which also takes sources."""
        super().__init__(config, len(classes), encoder, embedding_width)
        self.classes = list(classes)
        self.frame_seconds = config.frame_seconds(sample_rate)
        self.front_end = LogMel(config.features, sample_rate)
        self.scaler = Scaler(config.scaling, config.features.mels, config.compress_above_db)
        self.others = nn.ModuleList(
            Network(config, len(classes), encoder, embedding_width)
            for _ in range(config.members - 1)
        )
        self.embedding_network = None
        if embedding_width and config.scores_embeddings_apart:
            self.embedding_network = EmbeddingNetwork(config.head, embedding_width, len(classes))
        self.register_load_state_dict_pre_hook(_drop_unused_scalers)
        if config.initialisation == "dcase2020":
            self.apply(_initialise_as_in_2020)

    @property
    def ensemble(self) -> list[Any]:
        return [self, *self.others]

    def predict(self, waveforms: Tensor) -> Prediction:
        """Class probabilities for `[batch, sample]`, with gradients back to the samples."""
        return self(self.scaler(self.front_end(waveforms.unsqueeze(1))))

    def forward(self, scaled: Tensor, embeddings: Tensor | None = None) -> Prediction:
        """The ensemble's mean prediction, or the geometric mean of that and YAMNet's network's.

        `scaled` is `[batch, signal, frame, mel]`, with the mixture as its first signal. A
        pretrained encoder's `embeddings` are `[batch, signal, step, width]`, and span the clip.
        """
        mean = _mean(self._from_log_mels(scaled, embeddings))
        if others := self._from_embeddings(embeddings, mean.frames.size(1)):
            assert self.config.pretrained is not None
            weight = self.config.pretrained.weight
            pairs = zip(mean, _mean(others), strict=True)
            mean = Prediction(*(own ** (1 - weight) * its**weight for own, its in pairs))
        return mean

    def each(self, scaled: Tensor, embeddings: Tensor | None = None) -> list[Prediction]:
        """The prediction of each network. In training, each has a loss of its own."""
        members = self._from_log_mels(scaled, embeddings)
        return members + self._from_embeddings(embeddings, members[0].frames.size(1))

    def embeddings(self, scaled: Tensor, embeddings: Tensor | None = None) -> Tensor:
        """The classifiers' inputs, concatenated over the networks: `[batch, frame, width]`."""
        hidden = [net.head.embeddings(net.encode(scaled, embeddings)) for net in self.ensemble]
        if (net := self.embedding_network) and embeddings is not None:
            hidden.append(net.head.embeddings(net.encode(embeddings, hidden[0].size(1))))
        return torch.cat(hidden, dim=-1)

    def _from_log_mels(self, scaled: Tensor, embeddings: Tensor | None) -> list[Prediction]:
        return [network.head(network.encode(scaled, embeddings)) for network in self.ensemble]

    def _from_embeddings(self, embeddings: Tensor | None, frames: int) -> list[Prediction]:
        if self.embedding_network is None or embeddings is None:
            return []
        return [self.embedding_network(embeddings, frames)]


def _mean(predictions: Sequence[Prediction]) -> Prediction:
    return Prediction(*(torch.stack(each).mean(0) for each in zip(*predictions, strict=True)))


def _drop_unused_scalers(_: nn.Module, weights: dict[str, Tensor], prefix: str, *__: Any) -> None:
    """Files from sedsep 0.2 hold a scaler for every network of an ensemble; one was used."""
    unused = re.compile(rf"{re.escape(prefix)}others\.\d+\.scaler\.")
    for name in list(filter(unused.match, weights)):
        del weights[name]


def _initialise_as_in_2020(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d):
        nn.init.xavier_uniform_(module.weight, gain=2**0.5)
    elif isinstance(module, nn.BatchNorm2d):
        nn.init.normal_(module.weight, 1, 0.02)
    elif isinstance(module, nn.Linear):
        nn.init.normal_(module.weight, 0, 0.01)
    elif isinstance(module, nn.RNNBase):
        for weight in module.parameters():
            if weight.ndim > 1:
                nn.init.orthogonal_(weight)
    if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
        nn.init.zeros_(module.bias)
