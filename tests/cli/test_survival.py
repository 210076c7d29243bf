"""Real processes that are killed, interrupted or run out of disk."""

import signal
import subprocess
import sys
import time

import pytest

from tests.graphs import planted
from tests.tables import edge_rows, write_csv

resource = pytest.importorskip("resource")

TRAIN = "train edges.csv -o run --model hetsann-bam --preset paper --epochs 150"


@pytest.fixture(autouse=True)
def edges(tmp_path):
    write_csv(tmp_path / "edges.csv", edge_rows(planted()))


def start(folder, line, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "hvgae_cli", *line.split()], cwd=folder, text=True, stderr=subprocess.PIPE, **options
    )


def stop_after_a_checkpoint(folder, line, how):
    checkpoint = folder / "run.checkpoint"
    earlier = checkpoint.exists() and checkpoint.stat().st_mtime_ns
    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
    with start(folder, line, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while process.poll() is None and (checkpoint.exists() and checkpoint.stat().st_mtime_ns) == earlier:
            time.sleep(0.002)
        process.send_signal(how)
        return process.stderr.read(), process.wait()


def visible(folder):
    return sorted(file.name for file in folder.iterdir() if not file.name.startswith("."))


def test_killed_and_interrupted_training_ends_with_the_weights_of_an_unbroken_run(hvgae, tmp_path):
    assert stop_after_a_checkpoint(tmp_path, TRAIN, signal.SIGKILL)[1] == -signal.SIGKILL
    assert visible(tmp_path) == ["edges.csv", "run.checkpoint"]
    message, status = stop_after_a_checkpoint(tmp_path, f"{TRAIN} --resume", signal.SIGINT)
    assert status == 130 and "--resume" in message and "Traceback" not in message
    assert "seed was 0 and is now 1" in hvgae(f"{TRAIN} --resume --seed 1", fails=True).stderr
    hvgae(f"{TRAIN} --resume")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["edges.csv", "run"]
    hvgae(TRAIN.replace("-o run", "-o unbroken"))
    for name in ("model.safetensors", "run.json"):
        assert (tmp_path / "run" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()


@pytest.fixture
def full_disk():
    """Call it, and no file can grow past 4 kB."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def run(command):
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
        try:
            return command()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return run


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "line",
    [
        "preprocess edges.csv -o data --force",
        "train edges.csv -o run --model gae --epochs 1 --force",
        *(f"predict run --relation likes -o top.{suffix}" for suffix in ("csv", "parquet", "xlsx")),
    ],
)
def test_a_full_disk_gets_a_message_and_keeps_what_was_there(hvgae, tmp_path, full_disk, line):
    hvgae("train edges.csv -o run --model gae --epochs 1")
    hvgae(line)
    before = {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")}
    assert "Error: Cannot write" in full_disk(lambda: hvgae(line, fails=True)).stderr
    assert {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")} == before


def test_a_reader_that_stops_early_causes_no_traceback(planted_run, tmp_path):
    with start(tmp_path, f"predict {planted_run} --relation likes --top-k 90", stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "source,target,rank,score,probability\n"
        process.stdout.close()
        assert process.stderr.read() == ""
