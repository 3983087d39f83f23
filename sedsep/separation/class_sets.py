"""Which classes a separator can learn from a corpus, and which sets of stems hold them."""

from collections import Counter
from collections.abc import Sequence

from sedsep.corpora.check import spelling_problems
from sedsep.corpora.clip_set import ClipSet
from sedsep.corpora.prepared import Corpus
from sedsep.errors import UserError


def separated_classes(corpus: Corpus, sets: Sequence[ClipSet]) -> tuple[str, ...]:
    """The corpus's. If it has only stems, the names that they have in several mixtures."""
    if corpus.classes:
        return corpus.classes
    tables = (each.stems.drop_duplicates(["filename", "label"]) for each in sets if each.has_stems)
    mixtures = Counter(label for table in tables for label in table["label"] if label)
    if problems := spelling_problems(mixtures):
        raise UserError(f"the stems' names: {' '.join(problems)}")
    return tuple(sorted(label for label, count in mixtures.items() if count > 1))


def with_named_stems(sets: Sequence[ClipSet], classes: Sequence[str]) -> list[ClipSet]:
    return [each for each in sets if each.has_stems and each.stems["label"].isin(classes).any()]
