import errno
import json
import multiprocessing
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from dgl_hvgae.errors import StorageError
from dgl_hvgae.storage.folder import MANIFEST, claimed, companion, read_folder

OLD, NEW = {"a": b"old a", "b": b"old b"}, {"a": b"new a", "c": b"new c"}

# Replaces a folder, and kills itself just before the n-th change that it would make to the file system.
KILLED_WRITER = f"""
import os, signal, sys
import filelock
from dgl_hvgae.storage.folder import claimed
left = int(sys.argv[2])
def count(event, arguments):
    global left
    if event in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
with claimed(sys.argv[1], "run", force=True) as publish:
    sys.addaudithook(count)
    publish({NEW!r})
"""


def write(path, files, kind="run", force=False):
    with claimed(path, kind, force) as publish:
        publish(files)


def names(folder):
    return sorted(entry.name for entry in folder.iterdir())


def test_a_folder_reads_back_and_leaves_nothing_beside_it(tmp_path):
    write(tmp_path / "deep" / "run", OLD)
    assert read_folder(tmp_path / "deep" / "run") == OLD
    assert names(tmp_path / "deep") == ["run"]


def test_only_force_replaces_and_the_users_own_files_stay(tmp_path):
    run = tmp_path / "run"
    write(run, OLD)
    (run / "notes").mkdir()
    (run / "notes" / "mine.txt").write_text("mine")
    with pytest.raises(StorageError, match="--force"):
        write(run, NEW)
    assert read_folder(run) == OLD
    write(run, NEW, force=True)
    assert read_folder(run) == NEW
    assert names(run) == ["a", "c", MANIFEST, "notes"]
    assert (run / "notes" / "mine.txt").read_text() == "mine"


@pytest.mark.parametrize("occupant", ["file", "folder", "foreign manifest", "dataset"])
def test_force_replaces_nothing_but_our_own_kind_of_folder(tmp_path, occupant):
    path = tmp_path / "taken"
    if occupant == "file":
        path.write_text("mine")
    elif occupant == "dataset":
        write(path, OLD, "dataset")
    else:
        path.mkdir()
        (path / (MANIFEST if occupant == "foreign manifest" else "mine.txt")).write_text("{}")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    with pytest.raises(StorageError, match="not a run"):
        write(path, NEW, force=True)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_an_empty_folder_is_free_and_a_link_is_followed(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link", OLD)
    assert (tmp_path / "link").is_symlink()
    assert read_folder(tmp_path / "real") == OLD


def test_a_folder_that_appears_during_the_work_is_not_replaced(tmp_path):
    with pytest.raises(StorageError, match="exists"), claimed(tmp_path / "run", "run", force=True) as publish:
        (tmp_path / "run").mkdir()
        (tmp_path / "run" / "mine.txt").write_text("mine")
        publish(NEW)
    assert names(tmp_path) == ["run"]
    assert names(tmp_path / "run") == ["mine.txt"]


def failing(monkeypatch, name, code, when):
    """Make the system call `os.<name>` fail with `code` for the arguments that satisfy `when`."""
    real = getattr(os, name)

    def call(*args, **kwargs):
        if when(*args):
            raise OSError(code, os.strerror(code))
        return real(*args, **kwargs)

    monkeypatch.setattr(os, name, call)


def test_a_mount_point_is_written_from_inside(tmp_path, monkeypatch):
    volume = tmp_path / "volume"
    (volume / "lost+found").mkdir(parents=True)
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [SimpleNamespace(mountpoint=str(volume))])
    before = volume.stat().st_ino, tmp_path.stat().st_mtime_ns
    companion(volume, "checkpoint").write_bytes(b"unfinished")
    for files in (OLD, NEW):
        write(volume, files, force=True)
        assert read_folder(volume) == files
    assert (volume.stat().st_ino, tmp_path.stat().st_mtime_ns) == before
    assert companion(tmp_path / "run", "checkpoint") == tmp_path / "run.checkpoint"


def test_a_file_system_that_cannot_flush_a_folder_is_written(tmp_path, monkeypatch):
    failing(monkeypatch, "fsync", errno.EINVAL, lambda descriptor: stat.S_ISDIR(os.fstat(descriptor).st_mode))
    for files in (OLD, NEW):
        write(tmp_path / "run", files, force=True)
        assert read_folder(tmp_path / "run") == files


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(("call", "code"), [("fsync", errno.EIO), ("mkdir", errno.EROFS), ("rename", errno.ENOSYS)])
def test_what_cannot_be_written_is_refused_before_the_work(tmp_path, monkeypatch, exists, call, code):
    if exists:
        write(tmp_path / "run", OLD)
    before = sorted(tmp_path.rglob("*"))
    failing(monkeypatch, call, code, lambda *_: True)
    monkeypatch.setattr(Path, "mkdir", lambda path, **_: path.exists() or os.mkdir(path))  # noqa: PTH102
    with pytest.raises(StorageError, match=os.strerror(code)), claimed(tmp_path / "run", "run", force=True):
        pytest.fail("the work started")
    assert sorted(tmp_path.rglob("*")) == before


def test_a_users_file_does_not_give_way_to_a_new_one_of_ours(tmp_path):
    write(tmp_path / "run", OLD)
    (tmp_path / "run" / "c").write_text("mine")
    with pytest.raises(StorageError, match="run/c is not part of the old run"):
        write(tmp_path / "run", NEW, force=True)
    assert read_folder(tmp_path / "run") == OLD and (tmp_path / "run" / "c").read_text() == "mine"


def test_a_second_writer_is_refused_at_once(tmp_path):
    with claimed(tmp_path / "run", "run") as publish:
        second = subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "run", "0"], capture_output=True)
        publish(OLD)
    assert b"Another command is writing" in second.stderr
    assert read_folder(tmp_path / "run") == OLD


def write_until_killed(run, step):
    sys.argv[1:] = run, step
    exec(KILLED_WRITER, {})


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX signals")
def test_a_kill_at_every_step_of_a_replacement_loses_nothing(tmp_path):
    outcomes = []
    for step in range(1, 100):
        run = tmp_path / str(step) / "run"
        write(run, OLD)
        (run / "mine.txt").write_text("mine")
        writer = multiprocessing.get_context("fork").Process(target=write_until_killed, args=(run, step))
        writer.start()
        writer.join()
        if (status := writer.exitcode) != -signal.SIGKILL:
            break
        assert read_folder(run) in (OLD, NEW)
        with claimed(run, "run", force=True):  # the next writer tidies up
            outcomes.append(read_folder(run))
        assert (run / "mine.txt").read_text() == "mine"
        assert names(run.parent) == ["run"] and names(run) == sorted([*outcomes[-1], MANIFEST, "mine.txt"])
    assert status == 0
    assert outcomes[0] == OLD and outcomes[-1] == NEW


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", b"old", "run/a is damaged"),
        ("a", b"old A", "run/a is damaged"),
        ("b", None, "run/b is damaged: it is missing"),
        (MANIFEST, b'{"kind": "ru', f"run/{MANIFEST} is damaged"),
        (MANIFEST, b"[]", f"run/{MANIFEST} is damaged"),
        (MANIFEST, None, f"has no {MANIFEST}"),
    ],
)
def test_damage_is_refused_by_name(tmp_path, name, content, message):
    write(tmp_path / "run", OLD)
    file = tmp_path / "run" / name
    file.unlink() if content is None else file.write_bytes(content)
    with pytest.raises(StorageError, match=message):
        read_folder(tmp_path / "run")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "format version 99.*Upgrade"),
        ({"format_version": "1"}, "no format version"),
        ({"files": {"../a": "0"}}, "damaged"),
        ({"files": {}}, "does not list a"),
        ({"kind": "dataset"}, "is a dataset, not a run"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(tmp_path, change, message):
    write(tmp_path / "run", OLD)
    manifest = tmp_path / "run" / MANIFEST
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), **change}))
    with pytest.raises(StorageError, match=message):
        read_folder(tmp_path / "run", ("run",))["a"]
