"""DESED and FUSS together, which is what `--corpus full` selects."""

from sedsep.corpora.desed_fuss.lists import read_lists
from sedsep.corpora.pairing import pair_sets

__all__ = ["pair_sets", "read_lists"]
