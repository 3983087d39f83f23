import socket
import subprocess

import pytest


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--stag 1", "unknown option --stag"),
        ("--stage 5 --stop_stage 3", "--stage 5 comes after --stop-stage 3"),
        ("--stage 11", "there is no stage 11"),
        ("--stage two", "not 'two'"),
        ("--stage", "needs a value"),
        ("3", "unexpected argument '3'"),
        ("--recipe dased", "no recipe 'dased'"),
    ],
)
def test_a_wrong_option_is_refused(repository, tmp_path, options, message):
    command = [repository / "run.sh", *options.split()]
    outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (outcome.returncode, outcome.stdout) == (2, "")
    assert message in outcome.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--corpus", "big"], "'mini' or 'full'"),
        (["--tag", "../up"], "tag"),
        (["--soundbank", "absent"], "absent: no such folder"),
        (["--detector-config", "absent"], "absent: no such file"),
        (["--detector-args", "training.epoch=1; touch x"], "'touch' has no value"),
        (["--separator-args", "network.width=3"], "unknown key 'network.width'"),
    ],
)
def test_a_wrong_value_is_named_before_any_work(tiny, tmp_path, options, message):
    assert message in tiny.in_folder(tmp_path).run(*options, status=1)
    assert not list(tmp_path.glob("data/*"))


def test_a_stage_runs_alone_and_names_the_stage_that_it_lacks(tiny, tmp_path):
    recipe = tiny.in_folder(tmp_path)
    assert "Stage 1 prepares it" in recipe.stage(6, status=1)
    output = recipe.stage(1)
    assert [line.split("Stage ")[1][0] for line in output.splitlines() if " Stage " in line] == [
        "1"
    ]
    assert "Stage 2 mixes it" in recipe.stage(6, status=1)
    recipe.stage(2)
    assert "Stage 3 makes it" in recipe.stage(6, status=1)
    recipe.stage(3)
    assert "Stage 4 makes it" in recipe.stage(5, status=1)
    recipe.stage(4)
    assert "Stage 6 makes it" in recipe.stage(10, status=1)
    assert "not the one asked for" in recipe.stage(6, "--corpus", "mini", status=1)


def test_a_dry_run_downloads_nothing(tiny, tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        mirror = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        environment = {"SEDSEP_DRY_RUN": "true", "SEDSEP_ZENODO": mirror}
        options = "--stop-stage", 0, "--corpus", "full", "--preset", "quick"
        tiny.in_folder(tmp_path).run_script(*options, env=environment)
    assert not list(tmp_path.iterdir())
