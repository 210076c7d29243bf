"""Times every command and public Python call, for every model, on a small input and one ten times as large.

The whole takes hours on two cores; --shape, --model and --door choose a part.

python -m perf.everything --shape hubs --model evidence --door python
"""

import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name

import click

from perf.everything import commands, plan
from perf.everything.stopwatch import Stopwatch
from perf.isolated import isolated

GROWTH = 10
DOORS = ("python", "commands", "long-commands")
Pair = Sequence[Stopwatch]  # for the small input and the large one


def _call(path: str, *arguments: object) -> Stopwatch:
    """By its path, so that only the measuring process imports it."""
    return resolve_name(f"perf.everything.{path}")(*arguments)


def _warmed(path: str, jobs: list[tuple[str, ...]], folders: list[Path]) -> list[Pair]:
    """Each job on each folder, after a first pass on the small one that pays for imports and kernels."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    return [[_call(path, folder, *job) for folder in (folders[0], *folders)][1:] for job in jobs]


def time_python(folders: list[Path], models: Sequence[str]) -> None:
    names = dict.fromkeys([plan.READING, *plan.CALL_PEERS.values(), *(plan.FIT_PEERS[model] for model in models)])
    measured, _ = isolated(_warmed, "peers:time_peer", [(name,) for name in names], folders)
    peers = dict(zip(names, measured, strict=True))
    for model in (None, *models):
        path, job = ("calls:time_model", (model,)) if model else ("calls:time_data", ())
        (ours,), _ = isolated(_warmed, path, [job], folders)
        show(model, ours, peers, lambda call, model=model: plan.call_peer(call, model))


def time_commands(folders: list[Path], models: Sequence[str], lines: dict[str, str]) -> None:
    peers = {plan.IMPORTING: [commands.time_import(folders[0])] * len(folders)}
    first = [(None, commands.DATA_COMMANDS)] * (lines is commands.MODEL_COMMANDS)
    for model, entry in (*first, *((model, lines) for model in models)):
        show(
            model, [commands.time_commands(folder, entry, model) for folder in folders], peers, lambda _: plan.IMPORTING
        )


def show(model: str | None, ours: Pair, peers: dict[str, Pair], peer_of: Callable[[str], str]) -> None:
    for name in ours[0]:
        peer = peer_of(name)
        small, large = (watch[name] for watch in ours)
        ratios = [
            theirs[peer].seconds / entry.seconds for theirs, entry in zip(peers[peer], (small, large), strict=True)
        ]
        click.echo(
            f"{model or '':17}{name:23}{small.seconds:8.3f}{large.seconds:9.3f}{large.seconds / small.seconds:8.1f}"
            f"{large.megabytes:9.0f}{ratios[0]:8.2g}{ratios[1]:8.2g}  {peer}"
        )


@click.command(help=__doc__)
@click.option("--nodes", type=click.IntRange(500), default=1000, show_default=True, help="Of the small input.")
@click.option("--shape", "shapes", type=click.Choice(plan.SHAPES), multiple=True, default=plan.SHAPES)
@click.option("--model", "models", type=click.Choice(list(plan.FIT_PEERS)), multiple=True, default=list(plan.FIT_PEERS))
@click.option("--door", "doors", type=click.Choice(DOORS), multiple=True, default=DOORS)
def main(nodes: int, shapes: Sequence[str], models: Sequence[str], doors: Sequence[str]) -> None:
    for shape in shapes:
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, size) for size in ("small", "large")]
            for folder, count in zip(folders, (nodes, GROWTH * nodes), strict=True):
                isolated(_call, "inputs:write_input", folder, shape, count)
            for door in doors:
                click.echo(f"\n{shape}, {nodes:,} and {GROWTH * nodes:,} nodes; a speed of 2 is half the peer's time")
                click.echo(f"{door:40}{'small s':>8}{'large s':>9}{'growth':>8}{'peak MB':>9}{'speed':>8}{'large':>8}")
                if door == "python":
                    time_python(folders, models)
                else:
                    lines = commands.MODEL_COMMANDS if door == "commands" else commands.LONG_COMMANDS
                    time_commands(folders, models, lines)
