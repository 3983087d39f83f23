"""What other releases of Slurm answer, as src/squeue/print.c formats it, from a scripted Slurm."""

import signal
from pathlib import Path

import pytest

from sedsep.errors import UserError
from sedsep.jobs import slurm
from sedsep.jobs.request import parse_request
from sedsep.jobs.squeue import Entry, parse_listing

SUCCESS, REQUEUE, ERROR = (f"# Ended (code {status})" for status in (0, 75, 3))


def line(job, state, code, reason="None", task="N/A"):
    """Fields are padded to their widths, except for a missing exit code, which takes no room."""
    return f"{job:<30}{task:<30}{state:<30}{code and f'{code:<30}'}{reason:<200}\n"


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("0", "0:0", 0),
        (str(3 << 8), "3:0", 3),
        (str(75 << 8), "75:0", 75),
        (str(signal.SIGKILL), "0:9", 137),
        (str(signal.SIGSEGV | 0x80), "0:11", 139),
        ("-2", "", None),
    ],
)
def test_exit_codes_of_22_05_and_of_later_releases(old, new, status):
    reason = "ReqNodeNotAvail, UnavailableNodes:gpu[1-2]"
    expected = {"7": Entry("FAILED", status, "None"), "8_12": Entry("PENDING", status, reason)}
    for code in (old, new):
        answer = line(7, "FAILED", code) + line(8, "PENDING", code, reason, task=12)
        assert parse_listing(answer) == (expected, None)
        assert parse_listing("CLUSTER: west\n" + answer + "\n") == (expected, None)


@pytest.fixture
def follow(program):
    """Run slurm.py in this process. Each step is squeue's next answer, and a line for the log.

    sbatch numbers the jobs from 1. The arguments of every call are kept in the file `calls`.
    """
    record = 'echo "${0##*/} $*" >>calls'
    program("sbatch", f"{record}; grep -c ^sbatch calls")
    program("squeue", f"{record}; cat answer")
    program("scancel", record)
    Path("site.yaml").write_text("disk_wait_seconds: 0")

    def follow(*steps, options=""):
        coming = list(steps)

        class Script:
            def sleep(self, _):
                answer, logged = coming.pop(0)
                Path("answer").write_text(answer)
                with Path("x.log").open("a") as log:
                    print(logged, file=log)

        request = parse_request(["--config", "site.yaml", *options.split(), "x.log", "true"])
        slurm.launch(request, Script())
        assert not coming
        assert not calls("scancel")

    return follow


def calls(program):
    return [call for call in Path("calls").read_text().splitlines() if call.startswith(program)]


@pytest.mark.parametrize("code", ["0", "-2", "0:0", ""])
def test_a_job_is_waited_for_in_every_state_that_is_not_final(follow, code):
    states = """PENDING RUNNING SUSPENDED COMPLETING CONFIGURING RESIZING REQUEUED REQUEUE_FED
    REQUEUE_HOLD SPECIAL_EXIT STOPPED REVOKED RESV_DEL_HOLD SIGNALING STAGE_OUT EXPEDITING"""
    waiting = [(line(1, state, code), "") for state in states.split()]
    follow(*waiting, (line(1, "COMPLETED", code), SUCCESS))


@pytest.mark.parametrize("code", [str(75 << 8), "75:0", ""])
def test_a_job_that_saved_is_submitted_again(follow, code):
    follow((line(1, "FAILED", code), REQUEUE), (line(2, "COMPLETED", "0:0"), SUCCESS))


@pytest.mark.parametrize("answer", ["1|RUNNING\n", line(1, "?", "0:0"), "{}\n", "1 2-9 PENDING\n"])
def test_an_answer_that_is_not_understood_cancels_nothing(follow, capsys, answer):
    follow((answer, ""), (answer, REQUEUE), (answer, "# Ended (code 143)"), (answer, SUCCESS))
    assert len(calls("sbatch")) == 1
    assert capsys.readouterr().out.count("is not understood") == 1


def test_a_jobs_own_error_shows_without_squeue(follow):
    with pytest.raises(UserError, match="failed with status 3"):
        follow(("?\n", ERROR))


def test_a_job_is_followed_to_another_cluster(follow, program):
    program("sbatch", "echo '1;west'; echo 'Your budget is 90% spent'")
    with pytest.raises(UserError, match="status 3"):
        follow(("CLUSTER: west\n" + line(1, "FAILED", "3:0"), ERROR))
    assert all("--clusters=west" in call for call in (calls("squeue")[0], calls("scancel")[0]))


def memory_requests():
    return [word for call in calls("sbatch") for word in call.split() if word.startswith("--mem")]


def test_an_estimate_of_memory_is_doubled_up_to_three_times(follow):
    steps = [(line(job, "OUT_OF_MEMORY", "0:125"), "# Ended (code 137)") for job in (1, 2, 3, 4)]
    with pytest.raises(UserError, match="raise --mem"):
        follow(*steps, options="--mem-estimate 3G")
    assert memory_requests() == ["--mem=3G", "--mem=6G", "--mem=12G", "--mem=24G"]


def test_the_users_amount_of_memory_is_never_raised(follow):
    with pytest.raises(UserError, match="raise --mem"):
        follow((line(1, "OUT_OF_MEMORY", "0:125"), ""), options="--mem 2G --mem-estimate 3G")
    assert memory_requests() == ["--mem=2G"]
