"""A real Slurm cluster of one node, on loopback, for the length of the test session."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

DAEMONS = ("munged", "slurmctld", "slurmd")
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])


@pytest.fixture(scope="session")
def slurm():
    """The environment in which sbatch and the rest reach the cluster.

    It claims 64 cores, 16 GB and two GPUs, whatever the machine has. Jobs in the partition
    `urgent` pre-empt those in the default one, `batch`.
    """
    if not all(shutil.which(name, path=SEARCH_PATH) for name in (*DAEMONS, "sbatch")):
        pytest.skip("needs Slurm: apt-get install slurm-wlm munge")
    if os.geteuid() != 0:
        pytest.skip("needs root, to start Slurm's daemons")
    with ExitStack() as stack:
        # Not pytest's folder, whose path may be too long for a socket.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        (home / "slurm.conf").write_text(_configuration(home))
        for gpu in ("gpu0", "gpu1"):
            (home / gpu).touch()
        (home / "gres.conf").write_text(f"Name=gpu Type=fake File={home}/gpu[0-1]\n")
        if _release() >= (24, 5):  # Earlier releases do not know this value, nor need it.
            (home / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        env = {name: value for name, value in os.environ.items() if not name.startswith("SLURM")}
        env["SLURM_CONF"] = str(home / "slurm.conf")

        def start(daemon, *options):
            with (home / f"{daemon}.log").open("w") as log:
                program = shutil.which(daemon, path=SEARCH_PATH)
                process = subprocess.Popen([program, *options], stdout=log, stderr=log, env=env)
            stack.callback(process.wait)
            stack.callback(process.terminate)

        def ask(*command):
            return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()

        def wait_for(condition):
            deadline = time.monotonic() + 60
            while not condition():
                if time.monotonic() > deadline:
                    logs = "\n".join(log.read_text()[-2000:] for log in home.glob("*.log"))
                    pytest.fail(f"the test cluster does not respond:\n{logs}")
                time.sleep(0.1)

        (home / "key").touch(mode=0o600)
        (home / "key").write_bytes(os.urandom(128))
        files = {"key-file": "key", "socket": "munge", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", "--force", *(f"--{o}={home / f}" for o, f in files.items()))
        wait_for((home / "munge").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node1")
        wait_for(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle")
        yield env
        ask("scancel", "--user=root")
        wait_for(lambda: not ask("squeue", "--noheader"))


def _release():
    version = subprocess.check_output([shutil.which("slurmd", path=SEARCH_PATH), "-V"], text=True)
    return tuple(map(int, version.split()[1].split(".")[:2]))


def _configuration(home):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        controller_port, node_port = a.getsockname()[1], b.getsockname()[1]
    settings = {
        "ClusterName": "tests",
        "SlurmUser": "root",
        "SlurmctldHost": f"{socket.gethostname().partition('.')[0]}(127.0.0.1)",
        "SlurmctldPort": controller_port,
        "SlurmdPort": node_port,
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        # A job that Slurm requeues waits for its credential to expire.
        "AuthInfo": f"socket={home}/munge,cred_expire=5",
        "StateSaveLocation": home / "controller",
        "SlurmdSpoolDir": home / "node",
        "SlurmctldPidFile": home / "controller.pid",
        "SlurmdPidFile": home / "node.pid",
        "MailProg": shutil.which("true"),
        # These need no control groups, which containers seldom hand over.
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "MpiDefault": "none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "sched_interval=1,batch_sched_delay=0,sched_min_interval=0",
        "PreemptType": "preempt/partition_prio",
        "PreemptMode": "CANCEL",
        "SlurmdParameters": "config_overrides",
        "GresTypes": "gpu",
        "NodeName": "node1 NodeAddr=127.0.0.1 CPUs=64 RealMemory=16000 Gres=gpu:fake:2",
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    lines.append("PartitionName=batch Nodes=node1 Default=YES PriorityTier=1")
    lines.append("PartitionName=urgent Nodes=node1 PriorityTier=2")
    return "\n".join(lines) + "\n"
