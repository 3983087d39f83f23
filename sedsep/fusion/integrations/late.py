"""Late integration: the plain detector scores each signal, and the scores are pooled."""

from sedsep.fusion.pooling import LateFusion
from sedsep.fusion.rules import Rules

RULES = Rules(pooling=LateFusion())
