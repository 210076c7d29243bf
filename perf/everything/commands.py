"""Each command in a process of its own, with its imports: what a person waits for."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO

from perf.everything.plan import IMPORTING, ON_WHOLE_GRAPH, TOP_K
from perf.everything.stopwatch import Cost, Stopwatch
from perf.isolated import megabytes

DATA_COMMANDS = {
    "--help": "--help",
    "doctor": "doctor",
    "init": "init . -o drafts/graph.yaml --force",
    "preprocess": "preprocess . -o dataset --force",
}
FIRST_TRAIN = "train, first ever"
MODEL_COMMANDS = {
    "train": "train . -o run --force --model {model} {preset}",
    "eval": "eval run",
    "predict --source": "predict run --relation buys --source {source}",
    "predict": f"predict run --relation buys --top-k {TOP_K} -o out/top.csv",
    "predict --pairs": "predict run --relation buys --pairs pairs.txt -o out/pairs.csv",
    "predict --like": "predict run --relation buys --like {target}",
    "similar": "similar run {target} --type item",
    "update": "update run today.txt -o updated --force",
    "embed": "embed run -o out/codes.parquet",
    "explain": "explain run --relation buys {source} {target}",
    "report": "report run -o out/report.html",
}
# These train again, or compile every kernel again.
LONG_COMMANDS = {
    FIRST_TRAIN: "train . -o first --force --model {model} {preset}",
    "benchmark": "benchmark --dataset . --model {model} --runs 1 -o out/benchmark --force",
    "tune": "tune . --model {model} --trials 2 -o out/tuned.yaml --force",
    "figure": "figure . --model {model} -o out/figure.png",
}


def time_commands(folder: Path, lines: dict[str, str], model: str | None = None) -> Stopwatch:
    source, target = (folder / "pairs.txt").read_text().splitlines()[1].split(",")
    watch, preset = Stopwatch(), "--preset paper" if model in ON_WHOLE_GRAPH else ""
    for name, line in lines.items():
        words = shlex.split(line.format(model=model, preset=preset, source=source, target=target))
        with tempfile.TemporaryDirectory() as empty:
            environment = {"NUMBA_CACHE_DIR": empty} if name == FIRST_TRAIN else {}
            watch[name] = run_python(["-m", "hvgae_cli", *words], folder, environment)
    return watch


def time_import(folder: Path) -> Stopwatch:
    costs = [run_python(["-c", IMPORTING], folder, {"DGLBACKEND": "pytorch"}) for _ in range(2)]
    return Stopwatch({IMPORTING: min(costs)})


def run_python(arguments: list[str], folder: Path, environment: dict[str, str], output: IO | None = None) -> Cost:
    started = time.perf_counter()
    pipes = {"stdout": output or subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, env=os.environ | environment, **pipes) as process:
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{shlex.join(arguments)} failed:\n{errors}")
    return Cost(time.perf_counter() - started, megabytes(usage))
