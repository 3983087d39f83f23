import shlex
from pathlib import Path

import pytest

from sedsep.errors import UserError
from sedsep.jobs.request import parse_request
from sedsep.jobs.sbatch import Site, read_site, sbatch_command


def flags(config, options=""):
    Path("site.yaml").write_text(config)
    request = parse_request(["--config", "site.yaml", *shlex.split(options), "x.JOB.log", "true"])
    return sbatch_command(request, read_site(request), "name", request.indices)


def test_values_reach_sbatch_as_they_were_typed():
    config = "\ufeffaccount: 007\r\ntime: 12:00:00\r\nconstraint: a100|h100\r\npartition:\r\n"
    command = flags(config + "flags: --qos long --comment='a b'", "JOB=2:9 --max-jobs-run 3")
    expected = {"--account=007", "--time=12:00:00", "--constraint=a100|h100", "--array=2-9%3"}
    assert expected | {"--qos", "long", "--comment=a b"} <= set(command)
    assert not any(word.startswith(("--partition", "--gres")) for word in command)


def test_options_win_over_the_gpu_section_and_that_over_the_rest():
    config = "partition: cpu\naccount: lab\ngpu: {partition: big, time: 90, account: }"
    assert "--partition=cpu" in flags(config)
    expected = {"--partition=big", "--account=lab", "--time=30", "--gres=gpu:4"}
    assert expected <= set(flags(config, "--gpu 4 --time 30"))


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [("1", 30), ("3:20", 100), ("0:04:00", 120), ("0-1", 180), ("0-0:2", 60), ("UNLIMITED", 180)],
)
def test_the_warning_leaves_a_short_job_half_its_time(limit, seconds):
    assert f"--signal=B:USR1@{seconds}" in flags("", f"--time {limit}")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("partiton: a", "site.yaml: unknown key 'partiton'"),
        ("gpu: {qos: a}", "unknown key 'qos'"),
        ("gpu: 1", "key: value"),
        ("command sbatch\noption mem=* --mem $0", "key: value"),
        ("threads: many", "threads: expected a whole number"),
        ("constraint: [a]", "constraint: expected one value"),
        ("flags: [", "line 1"),
        pytest.param("flags: " + "[" * 600, "nested too deeply", id="deep"),
        ("time: 2h", "H:MM:SS"),
    ],
)
def test_mistakes_are_named(config, message):
    with pytest.raises(UserError, match=message):
        flags(config)


def test_the_template_states_the_defaults(repository):
    template = repository / "egs/TEMPLATE/conf/slurm.yaml"
    assert read_site(parse_request(["--config", str(template), "x.log", "true"])) == Site()


@pytest.mark.parametrize(
    ("config", "options", "variable", "expected"),
    [
        ("", "", None, ["--mem=6G"]),
        ("", "--mem 2G", None, ["--mem=2G"]),
        ("flags: [--mem=9G]", "", None, ["--mem=9G"]),
        ("flags: [--mem-per-cpu 1G]", "--mem 2G", None, ["--mem-per-cpu"]),
        ("flags: [--mem-bind=local]", "", None, ["--mem=6G", "--mem-bind=local"]),
        ("", "", "SBATCH_MEM_PER_GPU", []),
    ],
)
def test_the_users_memory_wins_over_the_estimate(monkeypatch, config, options, variable, expected):
    if variable:
        monkeypatch.setenv(variable, "20G")
    command = flags(config, f"{options} --mem-estimate 6G")
    assert [word for word in command if word.startswith("--mem")] == expected
