"""Stage 9: decode the test sets, score every system, and write the results."""

from sedsep.files import write_json
from sedsep.recipes.plan import Plan
from sedsep.recipes.run import Run
from sedsep.stages.evaluation import detection_entries, separation_entries
from sedsep.work.detecting import Scores


def report(run: Run) -> None:
    plan = Plan(run)
    for system in plan.systems:
        system.choices()
    run.decode([*plan.estimates.values(), *plan.works(Scores)])
    entries = separation_entries(plan) + detection_entries(plan)
    for folder in run.result_folders:
        write_json(folder / "results.json", [entry.row for entry in entries])
