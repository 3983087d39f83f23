import os
import re
import signal
import time
from pathlib import Path

import pytest

from sedsep.jobs import resources
from sedsep.jobs.local import share
from sedsep.jobs.request import parse_request


def test_each_index_has_its_log_with_kaldis_header_and_footer(finish):
    done = finish("run.py", "--mem", "8G", "N=2:3", "a b/N/x.log", "printf", "'%s|'", "N", "$x  y")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    for index in (2, 3):
        assert re.fullmatch(
            rf"# printf .*\n# Running on .*\n# Started at .*\n#\n{index}\|\$x  y\|\n"
            r"# Accounting: time=\d+ threads=\d+\n# Ended \(code 0\) at .*\n",
            Path(f"a b/{index}/x.log").read_text(),
        )


def test_pipes_work_and_fail_with_any_of_their_commands(finish):
    assert finish("run.py", "x.log", "echo", "dog", "|", "tr", "d", "l").returncode == 0
    assert "\nlog\n" in Path("x.log").read_text()
    assert finish("run.py", "x.log", "false", "|", "cat").returncode == 1
    assert "dog" not in Path("x.log").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("JOB=1:2 x.log true", "Put JOB in it"),
        ("JOB=0:2 x.JOB.log true", "expected a range"),
        ("JOB=3:2 x.JOB.log true", "expected a range"),
        ("JOB=1: x.JOB.log true", "expected a range"),
        ("JOB=1:9999999999 x.JOB.log true", "expected a range"),
        ("--gpus 1 x.log true", "unknown option --gpus"),
        ("--gpu=1 x.log true", "written --name value"),
        ("--max_jobs_run 0 x.log true", "whole number from 1"),
        ("--dry-run x.log true", "LOG COMMAND"),
        ("--dry-run yes x.log true", "true or false"),
        ("--num-nodes 2 x.log true", "needs Slurm"),
        ("--gpu 3 x.log true", "only 2 can be used"),
        ("x.log", "LOG COMMAND"),
    ],
)
def test_mistakes_are_named(finish, monkeypatch, arguments, message):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    done = finish("run.py", *arguments.split())
    assert done.returncode == 1
    assert message in done.stderr
    assert not list(Path().glob("*.log"))


def test_a_failure_shows_its_log_and_ends_the_rest(finish, program, sleeper):
    if resources.usable_cores() < 2:
        pytest.skip("needs two cores")
    program(
        "job",
        """[[ $1 == 2 ]] || exec sleeper "pid$1"
        until [[ -e pid1 ]]; do sleep 0.02; done; seq 1000; printf 'last \\xff'; kill -9 $$""",
    )
    done = finish("run.py", "--max-jobs-run", "2", "JOB=1:3", "x.JOB.log", "job", "JOB")
    assert done.returncode == 1
    assert "was killed by SIGKILL (status 137). Its log, x.2.log, ends" in done.stderr
    assert "1000\n  last" in done.stderr
    assert len(done.stderr.splitlines()) == 21
    assert sleeper("pid1")
    assert not Path("x.3.log").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_no_process_outlives_the_launcher(start, finish, until, program, sleeper, number):
    program("job", "setsid sleeper detached & sleeper child")
    launcher = start("run.py", "x.log", "job")
    until("detached", "child")
    os.killpg(launcher.pid, number)
    assert finish(launcher).returncode == -number
    until(lambda: sleeper("detached") and sleeper("child"))


def test_a_launcher_in_the_background_under_nohup_runs_on(start, finish, until, program):
    program("job", "touch ready; until [[ -e go ]]; do sleep 0.02; done")
    shell = start("bash", "-c", "nohup run.py x.log job & exec sleep 300")
    until("ready")
    for number in (signal.SIGINT, signal.SIGHUP):
        os.killpg(shell.pid, number)
    shell.wait()
    time.sleep(0.2)  # for a launcher that would react
    Path("go").touch()
    finish(shell)
    assert "# Ended (code 0)" in Path("x.log").read_text()


def test_no_process_outlives_the_launchers_parent(start, until, program, sleeper):
    program("job", "trap '' TERM; exec sleeper pid")
    parent = start("bash", "-c", "run.py x.log job; true")
    until("pid")
    parent.kill()
    until(lambda: sleeper("pid"))


def test_a_cancelled_job_may_save(start, finish, until, program):
    program("job", "trap 'sleep 0.2; touch saved; exit 75' TERM; touch ready; sleep 300")
    launcher = start("run.py", "x.log", "job")
    until("ready")
    launcher.terminate()
    finish(launcher)
    assert Path("saved").exists()


def test_launchers_side_by_side_never_share_a_gpu(start, finish, program, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,GPU-7a")
    program(
        "job",
        """set -e; mkdir "busy-$CUDA_VISIBLE_DEVICES"; echo "$CUDA_VISIBLE_DEVICES" >>used
        until [[ $(wc -l <used) -ge 2 ]]; do sleep 0.02; done
        sleep 0.1; rmdir "busy-$CUDA_VISIBLE_DEVICES" """,
    )
    launchers = [start("run.py", "--gpu", "1", "JOB=1:2", f"{n}.JOB.log", "job") for n in "abc"]
    assert [finish(launcher).returncode for launcher in launchers] == [0, 0, 0]
    used = Path("used").read_text().split()
    assert (len(used), set(used)) == (6, {"5", "GPU-7a"})


@pytest.mark.parametrize(
    ("variable", "gpus"), [(None, ["0", "1"]), ("", []), ("-1", []), ("3, 1,-1,2", ["3", "1"])]
)
def test_visible_gpus(program, monkeypatch, variable, gpus):
    program("nvidia-smi", "echo 'GPU 0: A100 (UUID: GPU-a)'; echo 'GPU 1: A100 (UUID: GPU-b)'")
    if variable is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    assert resources.visible_gpus() == gpus


@pytest.mark.parametrize(
    ("options", "at_once", "threads"),
    [
        ("JOB=1", 1, 16),
        ("JOB=1:3", 3, 5),
        ("JOB=1:40", 16, 1),
        ("JOB=1:40 --max-jobs-run 2", 2, 8),
        ("JOB=1:40 --num-threads 6", 2, 6),
        ("JOB=1:40 --num-threads 99", 1, 16),
        ("JOB=1:40 --gpu 2", 2, 8),
        ("JOB=1 --gpu 1", 1, 4),
    ],
)
def test_sixteen_cores_and_four_gpus_are_shared(options, at_once, threads):
    request = parse_request([*options.split(), "x.JOB.log", "true"])
    assert share(request, cores=16, gpus=4) == (at_once, threads)


def test_the_users_thread_limit_holds_for_every_library(finish, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    finish("run.py", "x.log", "echo", "$OMP_NUM_THREADS$MKL_NUM_THREADS$NUMBA_NUM_THREADS")
    assert "\n111\n" in Path("x.log").read_text()


def test_a_containers_quota_limits_the_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(resources, "CPU_QUOTA", Path("cpu.max"))
    for quota, cores in (("max", 64), ("450000", 4), ("50000", 1)):
        Path("cpu.max").write_text(f"{quota} 100000\n")
        assert resources.usable_cores() == cores
