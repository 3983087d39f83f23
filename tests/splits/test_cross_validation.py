import json
from pathlib import Path

from sedsep.cli.main import main
from sedsep.recipe.cross_validation import make_folds

from .test_recipes import OWN, add, numbered, prepare


def test_each_group_is_tested_once_and_a_given_test_split_never():
    add(numbered(0, 13))
    rows = [f"{index}.wav,train,{index % 6}\n" for index in range(12)]
    Path("groups.csv").write_text("filename,split,group\n12.wav,test,x\n" + "".join(rows))
    assert main(["new-recipe", "recipe", *OWN, "--splits", "groups.csv"]) == 0
    tested = []
    for folder in make_folds(Path("recipe"), 3):
        found = prepare(recipe=str(folder))
        assert set(found) == set(numbered(0, 12)) and len(set(found.values())) == 3
        assert all(found[f"{index}.wav"] == found[f"{index + 6}.wav"] for index in range(6))
        tested.append({name for name, split in found.items() if split == "test"})
    assert list(map(len, tested)) == [4, 4, 4] and len(set().union(*tested)) == 12


def test_a_recording_keeps_its_fold_when_others_are_added():
    def rows():
        tables = [(each / "splits.tsv").read_text() for each in make_folds(Path("recipe"), 3)]
        return [set(table.splitlines()) for table in tables]

    add(numbered(0, 6))
    assert main(["new-recipe", "recipe", *OWN]) == 0
    before = rows()
    add(numbered(6, 12))
    assert all(old < new for old, new in zip(before, rows(), strict=True))


def test_the_command_runs_each_fold_and_averages_their_scores(capfd):
    add(numbered(0, 6))
    assert main(["new-recipe", "recipe", *OWN]) == 0
    row = {"system": "detector", "set": "test", "metrics": {"f1": "FOLD"}}
    results = json.dumps([row]).replace('"FOLD"', "0.%s")
    Path("recipe/run.sh").write_text(
        '#!/bin/sh\n[ "$2" = "a b" ] && cd "$(dirname "$0")" && mkdir exp &&\n'
        f"printf '{results}' $(basename \"$PWD\" | cut -c1) > exp/results.json\n"
    )
    capfd.readouterr()
    assert main(["cross-validate", "recipe", "--folds", "3", "--run-args", "--tag 'a b'"]) == 0
    assert capfd.readouterr().out.splitlines()[1:] == ["detector\ttest\tf1\t0.2000\t0.1000\t3"]
    assert main(["cross-validate", "recipe", "--folds", "7"]) == 1
    assert "there are 6 groups" in capfd.readouterr().err
