"""FUSS, the Free Universal Sound Separation corpus."""

from sedsep.corpora.fuss.downloads import obtain
from sedsep.corpora.fuss.sets import read_sets

__all__ = ["obtain", "read_sets"]
