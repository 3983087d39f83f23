import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def recipe_folder(tmp_path, monkeypatch, repository):
    """Work in an empty folder, with the PATH that a recipe has."""
    monkeypatch.chdir(tmp_path)
    folders = [repository / "utils", Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    for name in ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES", "SEDSEP_DRY_RUN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def start():
    """Start a command as a terminal does: in its own process group, and ignoring no signal."""
    started = []
    # Under nohup or `&` the suite ignores these. A child inherits that, but not a handler.
    ignored = [n for n in (signal.SIGHUP, signal.SIGINT) if signal.getsignal(n) == signal.SIG_IGN]
    for number in ignored:
        signal.signal(number, lambda *_: None)

    def start(*command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, process_group=0, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
    for number in ignored:
        signal.signal(number, signal.SIG_IGN)


@pytest.fixture
def finish(start):
    """Wait for a started process, or run a command; give its status, output and errors."""

    def finish(*command):
        process = command[0] if isinstance(command[0], subprocess.Popen) else start(*command)
        output, errors = process.communicate(timeout=90)
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    return finish


@pytest.fixture
def until():
    """Wait for a condition, or for files to exist."""

    def until(*conditions):
        deadline = time.monotonic() + 60
        while not all(c() if callable(c) else Path(c).exists() for c in conditions):
            assert time.monotonic() < deadline, f"still waiting for {conditions}"
            time.sleep(0.02)

    return until


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put a shell script on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def program(name, script):
        (folder / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (folder / name).chmod(0o755)

    return program


@pytest.fixture
def sleeper(program):
    """`sleeper NAME` writes its process id to the file NAME and sleeps. Gives `is_dead(NAME)`."""
    program("sleeper", 'echo $$ >"$1.new"; mv "$1.new" "$1"; exec sleep 300')

    def is_dead(name):
        with suppress(FileNotFoundError, ProcessLookupError):
            return ") Z " in Path("/proc", Path(name).read_text().strip(), "stat").read_text()
        return Path(name).exists()

    if not Path("/proc/self/stat").exists():
        pytest.skip("needs /proc")
    return is_dead
