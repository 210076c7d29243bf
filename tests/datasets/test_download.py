import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

import pytest

from dgl_hvgae.datasets import download
from dgl_hvgae.errors import StorageError

CONTENT = b"what is up, doc?"
NAME = "inner/links (all).txt"


class Site:
    """A loopback server with one file, and a manifest that pins it."""

    def __init__(self, folder):
        self.file = folder / "site" / NAME
        self.file.parent.mkdir(parents=True)
        self.file.write_bytes(CONTENT)
        self.cache = folder / "cache"
        self.requests = requests = []
        self.mishaps = mishaps = []  # what the next requests meet: a status, "hang up" or "cut short"

        class Handler(SimpleHTTPRequestHandler):
            def log_request(self, *_):
                requests.append(self.path)

            def do_GET(self):
                mishap = mishaps.pop(0) if mishaps else None
                if mishap is None:
                    super().do_GET()
                elif mishap == "cut short":
                    self.send_head().close()
                    self.wfile.write(CONTENT[:3])
                elif mishap != "hang up":
                    self.send_error(mishap)

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder / "site"))
        self.url = f"http://127.0.0.1:{self.server.server_port}/inner/links%20%28all%29.txt"

    def cached_files(self):
        return [path for path in self.cache.rglob("*") if path.is_file()]


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path)
    threading.Thread(target=site.server.serve_forever, args=(0.01,), daemon=True).start()
    pin = download.Pin(site.url, hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setattr(download, "read_manifest", lambda source: {NAME: pin})
    monkeypatch.delenv(download.MIRROR_VARIABLE, raising=False)
    monkeypatch.setenv(download.CACHE_VARIABLE, str(site.cache))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "RETRY_PAUSES", (0, 0, 0))
    yield site
    site.server.shutdown()
    site.server.server_close()


def test_a_file_is_downloaded_once(site):
    folders = [download.fetch("toy") for _ in range(2)]
    assert folders == [site.cache / "toy"] * 2
    assert [path.read_bytes() for path in site.cached_files()] == [CONTENT]
    assert len(site.requests) == 1


def test_a_damaged_cached_file_is_downloaded_again(site):
    (download.fetch("toy") / NAME).write_bytes(CONTENT[:5])
    assert (download.fetch("toy") / NAME).read_bytes() == CONTENT


def test_an_altered_download_is_refused_by_name_and_not_kept(site):
    site.file.write_bytes(CONTENT[:-1])
    with pytest.raises(StorageError, match=r"links.*truncated or altered"):
        download.fetch("toy")
    assert site.cached_files() == []


def test_a_failed_download_names_the_address_and_the_mirror(site):
    site.file.unlink()
    with pytest.raises(StorageError, match=r"127\.0\.0\.1.*404.*HVGAE_DATA_MIRROR"):
        download.fetch("toy")
    assert site.cached_files() == [] and len(site.requests) == 1


def test_a_failure_that_may_pass_is_retried(site):
    site.mishaps.extend([503, "hang up", "cut short"])
    assert (download.fetch("toy") / NAME).read_bytes() == CONTENT and not site.mishaps


def test_retries_come_to_an_end(site):
    site.mishaps.extend([429] * 10)
    with pytest.raises(StorageError, match="429"):
        download.fetch("toy")
    assert len(site.requests) == 4 and site.cached_files() == []


def test_a_mirror_is_checked_and_nothing_is_downloaded(site, tmp_path, monkeypatch):
    monkeypatch.setenv(download.MIRROR_VARIABLE, str(tmp_path))
    assert download.fetch("site") == tmp_path / "site"
    site.file.write_bytes(b"other")
    with pytest.raises(StorageError, match="truncated or altered"):
        download.fetch("site")
    with pytest.raises(StorageError, match="is missing"):
        download.fetch("absent")
    assert site.requests == []


def test_a_git_blob_id_pins_a_file_too(site):
    pin = download.Pin("", "bd9dbf5aae1a3862dd1526723246b20206e5fc37")  # git hash-object of CONTENT
    assert pin.matches(site.file)
    site.file.write_bytes(CONTENT + b"\n")
    assert not pin.matches(site.file)


def test_every_manifest_pins_a_commit_and_a_checksum():
    sources = [path.name.removesuffix(".json") for path in (files("hvgae_datasets") / "manifests").iterdir()]
    pins = [pin for source in sources for pin in download.read_manifest(source).values()]
    assert len(sources) == 13
    assert all(pin.url.startswith("https://") and 40 in map(len, pin.url.split("/")) for pin in pins)
    assert [pin.url.split("/")[-1] for pin in pins if len(pin.checksum) != 64] == ["ind.pubmed.allx"]
