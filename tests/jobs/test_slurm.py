"""The Slurm launcher against a real cluster."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from sedsep.jobs.submit import submit

pytestmark = pytest.mark.xdist_group("slurm")  # so that only one worker starts a cluster

# Stands in for training. Its child, like a data loader's worker, would die of SIGUSR1.
TRAINER = """
import os, pathlib, signal, subprocess, sys, time
rank = int(os.environ.get("SEDSEP_NODE_RANK", 0))
checkpoint = pathlib.Path(f"checkpoint{rank}")
if checkpoint.exists():
    sys.exit(print(f"rank {rank} resumed after {checkpoint.read_text()}"))
loader = subprocess.Popen(["sleep", "300"])
signals = []
for number in signal.SIGUSR1, signal.SIGTERM:
    signal.signal(number, lambda number, _: signals.append(signal.Signals(number).name))
pathlib.Path(f"ready{rank}").touch()
while not signals:
    time.sleep(0.02)
time.sleep(0.1 + rank / 2)
assert loader.poll() != -signal.SIGUSR1
loader.kill()
checkpoint.write_text(signals[0])
sys.exit(75)
"""
TWO_NODES = ("slurm.py", "--config", "two_tasks.yaml", "--num-nodes", "2")


@pytest.fixture(autouse=True)
def cluster(slurm, monkeypatch, recipe_folder):
    monkeypatch.setenv("SLURM_CONF", slurm["SLURM_CONF"])
    Path("train.py").write_text(TRAINER)
    Path("two_tasks.yaml").write_text("flags: [--nodes=1]")


def ask(*command):
    return subprocess.check_output(command, text=True).split()


def job_of(launcher):
    """The id in the launcher's "submitted job 7; log: ..."."""
    return launcher.stdout.readline().split()[3].rstrip(";")


def queued():
    return ask("squeue", "--noheader", "--states=pending,running", "--format=%F")


def test_an_array_gets_its_arguments_threads_and_logs(repository, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "urgent")  # would hide the jobs
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "9")
    log = Path("100%j of my JOB/x.JOB.log")
    config = repository / "egs/TEMPLATE/conf/slurm.yaml"
    shutil.copy(config, "site.yaml")
    command = ["bash", "-c", 'printf "[%s]" $OMP_NUM_THREADS "$@"', "-", "JOB", "it's $JOB; ", ""]
    submit("slurm.py --config site.yaml --mem 1G --time 5", log, command, jobs=3, threads=2)
    for index in (1, 2, 3):
        lines = log.with_name(f"x.{index}.log").read_text().splitlines()
        assert lines[-3] == f"[2][{index}][it's $JOB; ][]"
        assert lines[-1].startswith("# Ended (code 0)")


def test_a_gpu_job_gets_the_gpu_sections_settings():
    Path("site.yaml").write_text("gpu: {partition: urgent, gpu_type: fake, threads: 3}")
    command = ["bash", "-c", "echo got $SLURM_GPUS_ON_NODE $SLURM_JOB_PARTITION $OMP_NUM_THREADS"]
    command[-1] += " ${CUDA_VISIBLE_DEVICES-all}"
    submit("slurm.py --config site.yaml", Path("x.log"), command, gpus=2)
    assert re.search(r"got 2 urgent 3 \S", Path("x.log").read_text())


def test_a_job_without_gpus_sees_none_and_an_estimate_too_large_gets_the_node(capfd):
    command = ["bash", "-c", 'echo "got [${CUDA_VISIBLE_DEVICES-all}]"']
    submit("slurm.py", Path("x.log"), command, memory_gb=4999.5)
    assert "got []" in Path("x.log").read_text()
    assert "no node has 5000G" in capfd.readouterr().err


def test_a_failure_cancels_its_siblings(finish, program, until):
    program("job", '[[ $1 == 2 ]] || exec sleep 300; echo "no such clip"; exit 3')
    done = finish("slurm.py", "JOB=1:3", "x.JOB.log", "job", "JOB")
    assert done.returncode == 1
    assert "failed with status 3. Its log, x.2.log, ends" in done.stderr
    assert "no such clip" in done.stderr
    until(lambda: not queued())


def test_a_job_that_is_killed_whole_fails(start, finish, until, sleeper):
    Path("site.yaml").write_text("disk_wait_seconds: 0")
    launcher = start("slurm.py", "--config", "site.yaml", "x.log", "sleeper", "pid")
    until("pid")
    ask("scancel", "--batch", "--signal=KILL", job_of(launcher))
    done = finish(launcher)
    if not sleeper("pid"):  # without control groups, Slurm loses track of orphans
        os.kill(int(Path("pid").read_text()), signal.SIGKILL)
    assert done.returncode == 1
    assert "Its log, x.log, ends" in done.stderr


def test_a_refusal_gives_slurms_reason(finish):
    Path("conf").mkdir()
    Path("conf/slurm.yaml").write_text("partition: nowhere")
    done = finish("slurm.py", "x.log", "true")
    assert done.returncode == 1
    assert "invalid partition" in done.stderr


def test_a_stopped_launcher_cancels_its_own_jobs_only(start, finish, until):
    command = ("slurm.py", "JOB=1:2", "x.JOB.log", "sleep", "300")
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)
    launchers = {number: start(*command) for number in numbers}
    jobs = {number: job_of(launcher) for number, launcher in launchers.items()}
    for number, launcher in launchers.items():
        os.killpg(launcher.pid, number)
        assert finish(launcher).returncode == -number
        del jobs[number]
        until(lambda: set(queued()) == set(jobs.values()))


@pytest.mark.parametrize("cause", ["SIGUSR1", "SIGTERM"], ids=["warned", "pre-empted"])
def test_training_on_one_node_and_on_two_saves_and_goes_on(start, finish, until, cause):
    launchers = {}
    for nodes, launcher in (1, ["slurm.py"]), (2, TWO_NODES):
        Path(str(nodes)).mkdir()
        training = ["cd", str(nodes), "&&", "python", "../train.py"]
        launchers[nodes] = start(*launcher, "JOB=3", f"{nodes}/train.log", *training)
    until("1/ready0", "2/ready0", "2/ready1")
    if cause == "SIGUSR1":
        ask("scancel", "--batch", "--signal=USR1", *map(job_of, launchers.values()))
    else:
        ask("sbatch", "--partition=urgent", "--exclusive", "--wrap=true")
    for nodes, launcher in launchers.items():
        done = finish(launcher)
        assert done.returncode == 0, done.stderr
        log = Path(f"{nodes}/train.log").read_text()
        assert log.count("# Started at") == 2
        assert all(f"rank {rank} resumed after {cause}" in log for rank in range(nodes)), log


def test_a_job_that_slurm_requeues_is_waited_for(start, finish, until):
    launcher = start("slurm.py", "train.log", "python", "train.py")
    until("ready0")
    # Slurm's delay must run out: a node refuses a job in the second in which it killed that job.
    ask("scontrol", "requeue", job_of(launcher))
    done = finish(launcher)
    assert done.returncode == 0, done.stderr
    assert "requeued as" not in done.stdout
    assert "resumed after SIGTERM" in Path("train.log").read_text()


def test_a_cancelled_job_stays_cancelled_though_it_saved(start, finish, until):
    launcher = start("slurm.py", "train.log", "python", "train.py")
    until("ready0")
    ask("scancel", job_of(launcher))
    done = finish(launcher)
    assert done.returncode == 1
    assert "was cancelled" in done.stderr
    assert "# Ended (code 75)" in done.stderr


def test_neither_the_warning_nor_a_faulty_squeue_harms_a_job(start, finish, until, program):
    program(
        "squeue",
        f"""echo >>calls
        case $(($(wc -l <calls))) in 1) exit 1 ;; 2) exit 0 ;; 3) echo "slurm_load_jobs error" ;;
        *) exec {shutil.which("squeue")} "$@" ;; esac""",
    )
    program("job", "touch ready; until [[ -e go ]]; do sleep 0.05; done; sleep 0.5")
    launcher = start("slurm.py", "x.log", "job")
    until("ready", "calls", lambda: len(Path("calls").read_text()) > 3)
    ask("scancel", "--batch", "--signal=USR1", job_of(launcher))
    Path("go").touch()
    assert finish(launcher).returncode == 0


def test_tasks_meet_at_the_masters_address():
    meet = """
import os, socket, time
address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
if os.environ["SEDSEP_NODE_RANK"] == "0":
    print("heard", socket.create_server(address).accept()[0].recv(99).decode())
else:
    while (link := socket.socket()).connect_ex(address):
        time.sleep(0.05)
    link.send("rank {SEDSEP_NODE_RANK} of {SEDSEP_NODES}".format(**os.environ).encode())
"""
    submit("slurm.py --config two_tasks.yaml", Path("x.log"), ["python", "-c", meet], nodes=2)
    assert "heard rank 1 of 2" in Path("x.log").read_text()


def test_one_failed_task_ends_the_others(finish, program):
    program("job", "[[ $SEDSEP_NODE_RANK == 1 ]] && exit 3; exec sleep 300")
    assert "failed with status 3" in finish(*TWO_NODES, "x.log", "job").stderr
