"""`hvgae serve` itself."""

import json
import re
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.server.clients import JSON, TOKEN


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # the command would leave it set
    monkeypatch.delenv("HVGAE_TOKEN", raising=False)


def test_it_says_why_it_does_not_start(hvgae, monkeypatch):
    assert "needs a token" in hvgae("serve run --host 0.0.0.0", fails=True).output
    assert "is not a run" in hvgae("serve run --port 0", fails=True).output
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "is in use" in hvgae("serve run --port", other.getsockname()[1], fails=True).output
    said = hvgae("serve run --token-file", TOKEN, fails=True).output
    assert "Cannot read" in said and TOKEN not in said
    monkeypatch.setenv("HVGAE_TOKEN", "")
    assert "16 or more" in hvgae("serve run", fails=True).output


def test_a_missing_extra_is_named(hvgae, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    for name in ("dgl_hvgae.server", "dgl_hvgae.server.process"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    assert "pip install fastapi uvicorn" in hvgae("serve run", fails=True).output


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_it_serves_watches_and_stops(own_run, tmp_path):
    Path(tmp_path, "token").write_text(f"\ufeff{TOKEN}\r\n", "utf-8")
    command = [sys.executable, "-m", "hvgae_cli", "serve", own_run, "--port", "0", "--token-file", tmp_path / "token"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(found[1] for line in server.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))
            connection, body = HTTPConnection("127.0.0.1", int(port)), json.dumps({"relation": "likes", "top_k": 1})
            (own_run / "hvgae.json").write_text("{")
            assert "does not open" in server.stderr.readline()
            for headers, status in [({}, 401), ({"Authorization": f"Bearer {TOKEN}"}, 200)]:
                connection.request("POST", f"/predict?token={TOKEN}", body, JSON | headers)
                answer = connection.getresponse()
                assert answer.read() and answer.status == status
            server.send_signal(signal.SIGTERM)
            [last] = server.stderr.readlines()
            assert server.wait() == 0 and last.endswith("Stopped.\n")
        finally:
            server.kill()
