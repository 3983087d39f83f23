"""Stages 3 to 8, each of which has its kinds of work in the plan done."""

from sedsep.recipe.plan import Plan
from sedsep.recipe.run import Run
from sedsep.work.detecting import FineTuned, TrainedDetector, TrainedIntegration
from sedsep.work.embedding import Embeddings, FetchedEncoder, SourceEmbeddings
from sedsep.work.separating import SourceFeatures, Sources, TrainedSeparator
from sedsep.work.stores import Features, Waveforms
from sedsep.work.tuning import Tuning


def extract(run: Run) -> None:
    plan = Plan(run)
    run.on_cpus([*plan.works(Features), *plan.works(Waveforms)])
    run.download(plan.works(FetchedEncoder))
    run.decode(plan.works(Embeddings))


def train_separator(run: Run) -> None:
    run.train(Plan(run).works(TrainedSeparator))


def separate_sets(run: Run) -> None:
    run.decode(Plan(run).works(Sources))


def train_detector(run: Run) -> None:
    run.train(Plan(run).works(TrainedDetector))


def fuse(run: Run) -> None:
    """Late integration needs the sources' features, and no training."""
    plan = Plan(run)
    run.on_cpus(plan.works(SourceFeatures))
    run.decode(plan.works(SourceEmbeddings))
    run.train([*plan.works(TrainedIntegration), *plan.works(FineTuned)])


def tune(run: Run) -> None:
    tunings = Plan(run).works(Tuning)
    run.decode(tuning.scores for tuning in tunings)
    run.on_cpus(tunings)
