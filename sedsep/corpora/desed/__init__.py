"""DESED, the Domestic Environment Sound Event Detection corpus."""

from sedsep.corpora.desed.downloads import obtain
from sedsep.corpora.desed.jams import pending_renders
from sedsep.corpora.desed.layout import CLASSES, CLIP_SECONDS, SAMPLE_RATE
from sedsep.corpora.desed.sets import read_sets

__all__ = ["CLASSES", "CLIP_SECONDS", "SAMPLE_RATE", "obtain", "pending_renders", "read_sets"]
