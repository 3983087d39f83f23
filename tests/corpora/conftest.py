import json
import os
import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import soundfile

from sedsep.corpora.downloads import fetch, zenodo


class Disk:
    """Lays out stand-ins for the official corpora. Audio files are links to one short file."""

    def __init__(self, folder):
        self.sound = folder / "stand-in.wav"
        soundfile.write(self.sound, np.full(4000, 0.1), 8000)

    def audio(self, folder, names):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(self.sound, folder / name)

    def write(self, path, contents):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)

    def soundscapes(self, root, name, clips, stems=0):
        """A set such as `train/synthetic20`, whose first `stems` clips have stems."""
        rows = "".join(f"{clip}.wav\t0.1\t0.4\tKettle\n" for clip in range(clips))
        table = root / "metadata" / name / "soundscapes.tsv"
        self.write(table, f"filename\tonset\toffset\tevent_label\n{rows}")
        folder = root / "audio" / name / "soundscapes"
        self.audio(folder, [f"{clip}.wav" for clip in range(clips)])
        for clip in range(stems):
            names = ["background0_sins.wav", "foreground0_Kettle_nOn_nOff.wav"]
            self.audio(folder / f"{clip}_events", names)
        return folder

    def fuss(self, folder, split, examples):
        """Example n has n % 4 foregrounds."""
        lines = []
        for number in range(examples):
            name = f"{split}/example{number:05d}"
            sources = ["background0", *(f"foreground{index}" for index in range(number % 4))]
            files = [f"{name}.wav", *(f"{name}_sources/{source}_sound.wav" for source in sources)]
            self.audio(folder, files)
            lines.append("\t".join(files) + "\n")
        self.write(folder / f"{split}_example_list.txt", "".join(lines))

    def jams(self, path, events):
        """A ten-second soundscape over `sins/room.wav`; `events` are (label, onset, duration)."""
        sources = [("background", "sins", "room.wav", 0, 10)]
        sources += [("foreground", label, "1.wav", *times) for label, *times in events]
        data = [
            {
                "time": onset,
                "duration": duration,
                "value": {"role": role, "label": label, "source_file": f"/far/{label}/{file}"},
            }
            for role, label, file, onset, duration in sources
        ]
        annotation = {"namespace": "scaper", "data": data, "sandbox": {"scaper": {"duration": 10}}}
        self.write(path, json.dumps({"annotations": [annotation]}))

    def pack(self, folder, name):
        """The contents of `folder`, which is removed, as the bytes of the archive `name`."""
        kind = "zip" if name.endswith(".zip") else "gztar"
        archive = shutil.make_archive(str(self.sound.with_name("packed")), kind, folder)
        shutil.rmtree(folder)
        return Path(archive).read_bytes()

    def files(self, folder):
        """The files below `folder`, but for those of work in hand."""
        paths = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
        return sorted(str(path) for path in paths if path.parts[0] != ".unpacking")


@pytest.fixture
def disk(tmp_path_factory):
    return Disk(tmp_path_factory.mktemp("disk"))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "my corpus"


class Zenodo(BaseHTTPRequestHandler):
    """Serves `server.files` by name. Each request first takes a fault from `server.faults`."""

    def do_GET(self):
        wanted = self.headers["Range"]
        self.server.requests.append((self.path, wanted))
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = self.server.files.get(self.path.rpartition("/")[2])
        if isinstance(fault, int) or body is None:
            return self.send_error(fault or 404)
        if fault in ("page", "disguised page"):
            kind = "text/html" if fault == "page" else "application/octet-stream"
            return self.reply(200, b"\n<!DOCTYPE html><p>Sign in", {"Content-Type": kind})
        if not wanted or fault == "no ranges":
            return self.reply(200, body, {}, fault)
        start = 1 if fault == "wrong range" else int(wanted[len("bytes=") : -1])
        if start >= len(body):
            return self.reply(416, b"", {"Content-Range": f"bytes */{len(body)}"})
        extent = f"bytes {start}-{len(body) - 1}/{len(body)}"
        return self.reply(206, body[start:], {"Content-Range": extent}, fault)

    def reply(self, status, body, headers, fault=None):
        self.send_response(status)
        length = {} if fault == "cut without length" else {"Content-Length": len(body)}
        for header in (headers | length).items():
            self.send_header(*header)
        self.end_headers()
        with suppress(ConnectionError):  # The client may refuse on seeing the headers.
            self.wfile.write(body[: len(body) // 2] if fault and "cut" in fault else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """A server on loopback, set as the mirror."""
    with HTTPServer(("127.0.0.1", 0), Zenodo) as server:
        server.files, server.faults, server.requests = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv(zenodo.MIRROR_VARIABLE, server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(fetch, "RETRY_SECONDS", (0, 0))
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def free_space(monkeypatch):
    """Sets the bytes that every disk claims to have free; at first, plenty."""

    def claim(free):
        usage = shutil.disk_usage(".")._replace(free=free)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)

    claim(1e12)
    return claim
