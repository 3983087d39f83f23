"""YAMNet as a detector's pretrained encoder."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sedsep.features import yamnet
from sedsep.features.limiter import limit
from sedsep.features.pretrained import Architecture, PretrainedEncoder

INNER_BLOCK = 11
"""The last block that still resolves 160 ms."""
INNER_CHANNELS, INNER_BANDS = 512, 2
PATCHES_AT_ONCE_ON_CPU = 80


class YamnetEncoder(PretrainedEncoder):
    """Gives an inner block's output, which tells when, and the embedding, which tells what."""

    width = INNER_CHANNELS * INNER_BANDS + yamnet.EMBEDDING_WIDTH
    sample_rate = yamnet.SAMPLE_RATE

    def __init__(self, network: yamnet.Yamnet | None = None) -> None:
        super().__init__(Architecture(kind="yamnet", network={}, extractor={}))
        self.network = network or yamnet.Yamnet()

    def prepare(self, signals: Tensor) -> Tensor:
        return super().prepare(limit(signals))

    def embed(self, waveforms: Tensor, frames: int) -> Tensor:
        """A step for about every 160 ms, however fine the detector's `frames` are."""
        spectra = max(round(waveforms.size(1) / yamnet.HOP), 1)
        log_mels = self.network.log_mel(yamnet.centred(waveforms, spectra))
        # Repeating or dropping a few spectra makes a whole number of patches span the clip.
        hops = max(round(spectra / yamnet.PATCH_HOP), 2)
        fitted = torch.linspace(0, spectra - 1, hops * yamnet.PATCH_HOP, device=waveforms.device)
        patches = yamnet.patches(log_mels[:, fitted.round().long()])
        at_once = max(PATCHES_AT_ONCE_ON_CPU // hops, 1) if patches.is_cpu else len(patches)
        return torch.cat([self._steps(part) for part in patches.split(at_once)])

    def _steps(self, patches: Tensor) -> Tensor:
        blocks = INNER_BLOCK, len(yamnet.BLOCKS)
        inner, last = self.network.feature_maps(patches.flatten(0, 1), blocks)
        inner = inner.unflatten(2, (INNER_BANDS, -1)).mean(3).flatten(2)
        # The two parts have different scales, and the detector normalises only their whole.
        inner, last = (F.layer_norm(each, each.shape[-1:]) for each in (inner, last.mean((1, 2))))
        both = torch.cat([inner, last.unsqueeze(1).expand(-1, inner.size(1), -1)], dim=2)
        return yamnet.join_patches(both.unflatten(0, patches.shape[:2]))
