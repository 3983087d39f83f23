import os
import subprocess

import pytest

SCRIPT = """set -euo pipefail
help_message="Usage: 100% $0"
stop_stage=10
tag=
resume=true # not http_proxy=
. "$UTILS/parse_options.sh"
printf '[%s]' "$stop_stage" "$tag" "$resume" "$@"
"""


@pytest.fixture
def run(repository, tmp_path):
    (tmp_path / "run.sh").write_text(SCRIPT)

    def run(*arguments, **variables):
        env = os.environ | {"UTILS": str(repository / "utils"), "http_proxy": ""} | variables
        command = ["bash", "run.sh", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "[10][][true]"),
        (["--stop-stage", "3", "--stop_stage", "-1", "--resume", "false"], "[-1][][false]"),
        (["--tag", "a", "b c", "--tag", "d"], "[10][a][true][b c][--tag][d]"),
        (["--tag", "", "--", "--x"], "[10][][true][--x]"),
        (["--help"], "Usage: 100% run.sh\n"),
    ],
)
def test_options_set_variables_and_leave_the_rest(run, arguments, expected):
    done = run(*arguments)
    assert (done.returncode, done.stdout, done.stderr) == (0, expected, "")


@pytest.mark.parametrize("value", ["$(echo a) `echo b`; 'c' \"d\" * %s\\n\n", "--epochs 3"])
def test_a_value_stays_text(run, value):
    assert run("--tag", value).stdout == f"[10][{value}][true]"


def test_an_option_may_also_be_in_the_environment(run):
    assert run("--tag", "a", tag="b").stdout == "[10][a][true]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--stpo-stage 1", "unknown option --stpo-stage"),
        ("--HOME /", "unknown option"),
        ("--IFS x", "unknown option"),
        ("--http-proxy x", "unknown option"),
        ("--help-message x", "unknown option"),
        ("--tag[0] x", "unknown option"),
        ("-tag x", "unknown option"),
        ("--tag=a", "write '--tag a'"),
        ("--tag", "--tag needs a value"),
        ("--tag --stop-stage 3", "--tag needs a value"),
        ("--resume yes", "true or false"),
    ],
)
def test_mistakes_end_with_status_2(run, arguments, message):
    done = run(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
