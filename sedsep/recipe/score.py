"""Stage 9: decode the test sets, score every system, and write the results."""

import logging
import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from sedsep.config import load_config
from sedsep.corpora.clip_set import ClipSet, open_sets
from sedsep.errors import UserError
from sedsep.files import read_json, write_json
from sedsep.fusion.tuning import TunedParameters
from sedsep.inference.learnt_audio import refuse_training_audio
from sedsep.recipe.cache import Step, TrainedModel, key
from sedsep.recipe.commands import DumpFolder, OneOrMore, Output, Set, command, command_line
from sedsep.recipe.dump import Dump
from sedsep.recipe.launch import complete
from sedsep.recipe.options import Options
from sedsep.recipe.plan import Plan, System
from sedsep.recipe.run import Run
from sedsep.recipe.tune import DetectorModel, Scoring, SeparatorModel, open_system, read_scoring
from sedsep.report.entries import MAX_CONFIRMED_CLASSES
from sedsep.report.study import DetectionSystem, SeparationTest, Study, headline_set
from sedsep.report.wording import STARTING_MODEL, TRUE_STEMS
from sedsep.report.writing import write_results
from sedsep.scoring import official
from sedsep.separation.class_sets import with_named_stems

logger = logging.getLogger(__name__)

CONFIRMATION = "confirmation.json"
# run.sh supplies these itself. A repeated run should not train again.
NOT_IN_THE_RERUN_COMMAND = {"recipe_dir", "called_from", "retrain", "stage", "stop_stage"}


@command
def report(
    model: Annotated[Sequence[Path], OneOrMore, "the model files to compare"],
    test: Annotated[Sequence[Path], OneOrMore, "the sets to score them on"],
    output: Output,
    scoring: Scoring = None,
    dump: DumpFolder = None,
) -> None:
    """Score model files on test sets, and write RESULTS.md, results.json and report.html."""
    stores, models = Dump(dump or output / "dump"), [TrainedModel.open(path) for path in model]
    shapes = {(each.description.sample_rate, each.description.clip_seconds) for each in models}
    if len(shapes) > 1:
        raise UserError("the models differ in sample rate or clip length. Report on each alone.")
    sets = open_sets(test, *shapes.pop())
    systems, separations = [], []
    for each in models:
        description, name = each.description, f"{each.path.parent.name}/{each.path.stem}"
        if description.detector:
            systems.append(_as_packed(stores, name, each))
        if description.separator:
            separation = [clips for clips in sets if clips.kind == "separation"]
            if each.knows_classes:
                separation = with_named_stems(sets, description.classes)
            separations += [_separation_test(stores, name, clips, each) for clips in separation]
    strong = [each for each in sets if each.kind == "strong" and systems]
    if not (strong or separations):
        raise UserError("nothing to score: a detector needs strong labels, and a separator stems.")
    for each in models:
        for clips in strong if each.description.detector else ():
            clips.check_classes(each.description.classes, each.path)
        refuse_training_audio(each, sets)
    is_tuned = any(each.description.postprocessing for each in models)
    words = command_line(
        "report", {"model": [*model], "test": [*test], "output": output, "scoring": scoring}, output
    )
    first = next((each for each in models if each.description.detector), models[0])
    study = Study(
        title=f"Results on {sets[0].corpus.name}",
        corpus=sets[0].corpus.name,
        test_sets=strong,
        tuning_set="given to sedsep tune" if is_tuned else None,
        systems=systems,
        separations=separations,
        command=shlex.join(["sedsep", *words]),
        criteria=read_scoring(scoring, first).criteria,
    )
    write_results(study, [output])


def run_stage(run: Run) -> None:
    plan = Plan(run)
    systems = [_detection_system(plan.dump, each, each.parameters) for each in plan.systems]
    tests, table = plan.detection_sets("test"), run.table
    systems += _starting_model(plan) if systems and tests else []
    # A test set that is also the tuning set was decoded in stage 8, but dump/ may be gone.
    scores = [
        plan.dump.scores(s, each.detector, each.separator) for each in plan.systems for s in tests
    ]
    complete(run, [*plan.steps(9), *(step for step in scores if step.stage == 8)])
    study = Study(
        title=f"{table.title if table else run.recipe_dir.name}: results on {run.corpus.name}",
        corpus=run.corpus.name,
        test_sets=tests,
        tuning_set=plan.tuning_set.name if plan.tuning_set else None,
        systems=systems,
        separations=[
            _separation_test(plan.dump, name or "separator", clips, model)
            for name, clips, model in plan.separation_tests
        ],
        bounds=[_bound(plan.dump, clips, system) for clips, system in plan.bounds],
        command=_rerun_command(run),
        criteria=run.recipe.scoring.criteria,
        confirmations=_confirm(plan, headline_set(tests)),
        seeds=f"{', '.join(map(str, plan.seeds))} for training; {run.recipe.seed} for mixing",
        recipe=run.recipe.to_yaml(),
        is_table=bool(table),
        sweep=bool(table and table.sweep),
    )
    write_results(study, run.result_folders)


@command
def confirm(
    model: DetectorModel,
    parameters: Annotated[Path | TunedParameters, "a `choices.json` from `tune`"],
    set: Set,
    output: Output,
    separator: SeparatorModel = None,
    scoring: Scoring = None,
    dump: DumpFolder = None,
) -> None:
    """Score a set with sed_eval and psds_eval too, and leave both sides in `confirmation.json`."""
    tuned = load_config(TunedParameters, parameters)
    clips, detector, frozen = open_system(set, model, separator)
    scored = Dump(dump or output / "dump").scored(clips, detector, frozen)
    criteria = read_scoring(scoring, detector).criteria
    scores = scored.frame_scores(tuned.late_fusion)
    checked = official.confirm(scored.reference, scores, tuned.postprocessing, criteria)
    write_json(output / CONFIRMATION, checked and asdict(checked) | {"agrees": checked.agrees})


def _confirm(plan: Plan, clips: ClipSet | None) -> dict[str, dict | None]:
    """The official scorers are slow, so they check only the first seed, on the headline set."""
    if not (clips and len(clips.corpus.classes) <= MAX_CONFIRMED_CLASSES and official.available()):
        return {}
    steps = {}
    for system in (each for each in plan.systems if each.seed == plan.seeds[0]):
        scores = plan.dump.scores(clips, system.detector, system.separator)
        arguments = {
            **scores.arguments,
            "parameters": system.parameters,
            "scoring": plan.run.recipe.scoring,
        }
        name = key(
            "Confirmation", scores=scores, choices=system.parameters, scoring=plan.own_scoring
        )
        root = plan.dump.root / "confirmations"
        steps[system.name] = Step(
            9, "confirm", arguments, root, clips.name, name, [scores], scores.provenance
        )
    complete(plan.run, list(steps.values()))
    return {name: read_json(step.folder / CONFIRMATION) for name, step in steps.items()}


def _starting_model(plan: Plan) -> list[DetectionSystem]:
    """The detector that was fine-tuned, if it can be scored beside the new one."""
    start, corpus = plan.run.start_from, plan.run.corpus
    if not (start and start.description.detector):
        return []
    if any(
        getattr(start.description, k) != getattr(corpus, k) for k in ("classes", "clip_seconds")
    ):
        logger.info("%s is not scored, since its classes or clip_seconds differ.", start.path)
        return []
    return [_as_packed(plan.dump, STARTING_MODEL, start)]


def _as_packed(dump: Dump, name: str, model: TrainedModel) -> DetectionSystem:
    stored = model.description
    system = System(name, 0, model, stored.integration, model if stored.separator else None)
    return _detection_system(dump, system, _own_parameters(model))


def _own_parameters(model: TrainedModel) -> TunedParameters:
    stored = model.description
    untuned = TunedParameters.untuned(len(stored.classes), stored.integration)
    postprocessing = stored.postprocessing or untuned.postprocessing
    return TunedParameters(postprocessing=postprocessing, late_fusion=stored.late_fusion)


def _detection_system(dump: Dump, system: System, parameters: TunedParameters) -> DetectionSystem:
    detector, separator = system.detector, system.separator
    # A separator that knows the classes is fused without storing its many sources.
    if separator and separator.knows_classes:
        sources = None
    else:
        sources = (lambda clips: dump.sources(clips, separator).result()) if separator else None
    return DetectionSystem(
        system.name,
        system.seed,
        system.integration,
        detector.path.parent,
        detector.description,
        parameters,
        scored=partial(dump.scored, detector=detector, separator=separator),
        sources=sources,
    )


def _bound(dump: Dump, clips: ClipSet, system: System) -> tuple[str, DetectionSystem]:
    scores = dump.stem_scores(clips, system.detector)
    return clips.name, replace(
        _detection_system(dump, system, system.parameters),
        name=system.name + TRUE_STEMS,
        scored=partial(dump.open_scores, scores, detector=system.detector),
    )


def _separation_test(dump: Dump, name: str, clips: ClipSet, model: TrainedModel) -> SeparationTest:
    stores = (
        None if model.knows_classes else dump.stems(clips),
        dump.estimates(clips, model).result(),
    )
    return SeparationTest(name, clips, model.path.parent, model.description, *stores)


def _rerun_command(run: Run) -> str:
    """It names the corpus, which a run of the later stages alone need not."""
    given = dict(vars(run.options).items() - vars(Options()).items())
    if run.corpus.origin == "full":
        given["corpus"] = "full"
    elif run.corpus.origin == "soundbank":
        given["soundbank"] = run.corpus.soundbank
    names = sorted(n for n in given if n not in NOT_IN_THE_RERUN_COMMAND and not n.endswith("cmd"))
    _, *words = command_line("", {name: given[name] for name in names}, run.exp)
    return shlex.join([str(run.recipe_dir / "run.sh"), *words])
