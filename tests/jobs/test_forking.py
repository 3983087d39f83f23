import os
import signal
import sys
from pathlib import Path

import pytest

from sedsep.jobs import logs
from sedsep.jobs.watching import JobLog

STAGE = """
import sys
from pathlib import Path
import numpy
from sedsep.jobs.submit import submit
sys.is_the_stage = True
command = [sys.executable, "-m", "work", "JOB", "a b"]
submit("", Path("JOB.log"), command, jobs=2, threads=1, may_fork=True)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its jobs")


def test_a_forked_job_has_one_thread_and_its_own_log(finish):
    Path("work.py").write_text(
        "import os, sys, threadpoolctl\n"
        "threads = {pool['num_threads'] for pool in threadpoolctl.threadpool_info()}\n"
        "print(sys.is_the_stage, sys.argv[1:], threads); os.system('echo $OMP_NUM_THREADS >&2')"
    )
    done = finish(sys.executable, "-c", STAGE)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "\nTrue ['2', 'a b'] {1}\n1\n" in Path("2.log").read_text()
    assert logs.final_status(Path("2.log")) == 0


def test_a_stage_that_has_trained_on_several_threads_can_fork(finish):
    """A fork that used OpenMP's threads would wait for ever for those of its parent."""
    Path("work.py").write_text(
        "import numpy, torch\n"
        "ones = torch.ones(8, 16, 64, 64, requires_grad=True)\n"
        "torch.nn.Conv2d(16, 16, 3)(ones).relu().sum().backward()\n"
        "torch.fft.rfft(torch.ones(300, 300) @ torch.ones(300, 300))\n"
        "numpy.ones((300, 300)) @ numpy.ones((300, 300))\n"
        "print('threads:', torch.get_num_threads())"
    )
    training = "import torch; torch.set_num_threads(2); exec(open('work.py').read())"
    done = finish(sys.executable, "-c", training + STAGE)
    assert (done.returncode, done.stdout) == (0, "threads: 2\n"), done.stderr
    assert "threads: 1" in Path("1.log").read_text()


@pytest.mark.parametrize(
    ("work", "message"),
    [("exit(7)", "status 7"), ("1 / 0", "ZeroDivision"), ("import os; os.abort()", "SIGABRT")],
)
def test_a_forked_jobs_failure_is_reported(finish, work, message):
    Path("work.py").write_text(work)
    done = finish(sys.executable, "-c", STAGE)
    assert done.returncode == 1
    assert message in done.stderr.partition("UserError: a job")[2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_forked_jobs_end_with_their_stage(start, finish, until, sleeper, number):
    Path("work.py").write_text("import os, sys; os.system(f'sleeper {sys.argv[1]}')")
    process = start(sys.executable, "-c", STAGE)
    until("1")
    os.kill(process.pid, number)
    assert finish(process).returncode == -number
    until(lambda: all(sleeper(job) for job in "12" if Path(job).exists()))


def test_a_log_tells_how_far_its_job_has_come():
    path = Path("1.log")
    path.write_text("# Started at noon\n$ sedsep a\n$ sedsep b\n")
    os.utime(path, (0, 0))
    log = JobLog(path)

    def after(text):
        if text:
            with path.open("a") as file:
                file.write(text)
        log.read_new_lines()
        return log.finished_commands, log.activity

    assert after("") == (0, "")
    line = "train: 3/9 [00:10<00:20]"
    assert after(f"# Started at one\n$ sedsep a\n{line}\nA warning\n$ sed") == (0, line)
    assert after("sep b\n") == (1, "")
    assert after("# Accounting: time=1\n") == (2, "")
