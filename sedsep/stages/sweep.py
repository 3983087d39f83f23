"""Late fusion's scores over p and over q, from the stored frame scores."""

from dataclasses import replace
from functools import cache

from sedsep.fusion.late import LateFusion
from sedsep.progress import progress
from sedsep.recipe.plan import Plan, System
from sedsep.report.entries import Row
from sedsep.scoring.result import DetectionResult
from sedsep.stages.evaluation import make_entry, other_uses, seeds_by_system
from sedsep.work.tuning import EXPONENTS, ScoredSet

# Pairs of p and q. The sweep over q holds p at 2, the best that Turpault et al. report.
SETTINGS = {"p": [(p, 1.0) for p in EXPONENTS], "q": [(2.0, q) for q in EXPONENTS]}


def sweep_rows(plan: Plan) -> list[Row]:
    """On the test sets that guide choices anyway, as in the paper; without any, on all."""
    tests = plan.detection_sets("test")
    sets = [name for name in tests if other_uses(plan, name)] or tests
    late = [seeds for seeds in seeds_by_system(plan).values() if seeds[0].integration == "late"]
    pairs = [(seeds, name) for name in sets for seeds in late]
    return [row for pair in progress(pairs, "Sweeping p and q") for row in _sweep(plan, *pair)]


def _sweep(plan: Plan, seeds: list[System], name: str) -> list[Row]:
    scored = [ScoredSet(system.scores[name]) for system in seeds]

    @cache
    def row(p: float, q: float) -> Row:
        choices = seeds[0].untuned.model_copy(update={"late_fusion": LateFusion(p=p, q=q)})
        runs = [_plotted(each.evaluate(choices)) for each in scored]
        return make_entry(plan, seeds[0].name, name, runs, {"p": p, "q": q}).row

    return [row(*pair) | {"varied": varied} for varied in SETTINGS for pair in SETTINGS[varied]]


def _plotted(result: DetectionResult) -> DetectionResult:
    """Only what the figure shows, since the intervals take most of the time."""
    counts, rocs = {"collar": result.counts["collar"]}, {"psds_2020": result.rocs["psds_2020"]}
    return replace(result, counts=counts, rocs=rocs, ranking=None)
