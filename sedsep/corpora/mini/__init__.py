"""The mini corpus: generated sounds, mixed and laid out as DESED and FUSS are."""

from sedsep.corpora.mini.generation import CLIP_SECONDS, generate
from sedsep.corpora.mini.sounds import CLASSES, SAMPLE_RATE

__all__ = ["CLASSES", "CLIP_SECONDS", "SAMPLE_RATE", "generate"]
