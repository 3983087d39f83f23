"""Fixtures for downloads: a file server on loopback, and a disk that claims to be small."""

import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sedsep.corpora import zenodo
from sedsep.downloads import fetch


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
