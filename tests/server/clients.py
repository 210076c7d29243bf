"""Clients of an application in this process. None of them opens a socket."""

from fastapi.testclient import TestClient

from dgl_hvgae.server import create_app

TOKEN = "a-token-for-the-tests"
JSON = {"Content-Type": "application/json"}
FRESH = {"Cache-Control": "no-cache"}


def client_of(run, **options):
    return TestClient(create_app(run, **options), base_url="http://localhost:8000")


def rows(client, path, **body):
    answer = client.post(path, json=body, headers=FRESH)
    assert answer.status_code == 200, answer.text
    return answer.json()["rows"]


def cause(answer, status=400):
    assert answer.status_code == status, answer.text
    return answer.json()["detail"]


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
