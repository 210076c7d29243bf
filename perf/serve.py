"""`hvgae serve` under load: its rate and latency, whether it equals `predict`, its memory, and a swap of the run.

python -m perf.serve RUN --requests 100000

The clients share one event loop and speak HTTP by hand, so that they leave the cores to the server. The server gets a
copy of RUN.
"""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import click
import numpy as np
import psutil

import dgl_hvgae as hv

SOURCES = 2000  # distinct ones, asked in turn
CHECKED = 200
WARM_UP = 2000
SWAP_SECONDS = 600


@dataclass
class Load:
    seconds: list[float] = field(default_factory=list)
    failures: int = 0
    answers: dict[int, bytes] = field(default_factory=dict)  # the last one to each body

    def __str__(self) -> str:
        p50, p99, most = 1000 * np.percentile(self.seconds, [50, 99, 100])
        times = f"p50 {p50:.1f} ms, p99 {p99:.1f} ms, longest {most:.0f} ms"
        return f"{len(self.seconds):,} requests, {self.failures} failed; {times}"


async def ask(
    port: int, bodies: Sequence[dict[str, Any]], clients: int, is_done: Callable[[int], bool], repeats: bool = False
) -> Load:
    """Post the bodies in turn, until `is_done` of the number sent. Only `repeats` may get a recent answer."""
    fresh = "" if repeats else "Cache-Control: no-cache\r\n"
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{fresh}".encode()
    head += b"Content-Length: %d\r\n\r\n"
    messages = [head % len(body) + body for body in (json.dumps(each).encode() for each in bodies)]
    load, sent = Load(), 0

    async def client() -> None:
        nonlocal sent
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while not is_done(sent):
            at, sent, start = sent % len(messages), sent + 1, time.perf_counter()
            writer.write(messages[at])
            headers = await reader.readuntil(b"\r\n\r\n")
            load.answers[at] = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", headers)[0]))
            load.seconds.append(time.perf_counter() - start)
            load.failures += not headers.startswith(b"HTTP/1.1 200")
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return load


async def replace(link: Path, folder: Path, port: int) -> None:
    """Point `link` at `folder`, and return a second after the server has taken that up."""

    def opened() -> str:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health") as answer:
            return json.load(answer)["opened"]

    before = await asyncio.to_thread(opened)
    await asyncio.sleep(1)
    link.with_name("next").symlink_to(folder)
    link.with_name("next").replace(link)
    while await asyncio.to_thread(opened) == before:
        await asyncio.sleep(0.2)
    await asyncio.sleep(1)


async def swap(link: Path, folder: Path, port: int, bodies: Sequence[dict[str, Any]], clients: int) -> Load:
    replaced = asyncio.create_task(asyncio.wait_for(replace(link, folder, port), SWAP_SECONDS))
    load = await ask(port, bodies, clients, lambda _: replaced.done())
    await replaced
    return load


@contextmanager
def serving(run: Path) -> Iterator[tuple[psutil.Popen, int]]:
    """The server's process and its port."""
    command = [sys.executable, "-m", "hvgae_cli", "serve", str(run), "--port", "0"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr:
                if port := re.search(r"http://127.0.0.1:(\d+)", line):
                    yield server, int(port[1])
                    return
                print(line, end="")
            raise click.ClickException("The server did not start.")
        finally:
            server.terminate()


def equality(model: hv.TrainedModel, bodies: Sequence[dict[str, Any]], answers: dict[int, bytes]) -> str:
    """Answers given under load, beside `predict` for one source at a time."""
    checked, same_lists, same_rows, gap = sorted(answers)[:CHECKED], 0, 0, 0.0
    for at in checked:
        rows = json.loads(answers[at])["rows"]
        wanted = [row for block in model.predict_blocks(**bodies[at]) for row in block.to_pylist()]
        same_lists += [row["target"] for row in rows] == [row["target"] for row in wanted]
        same_rows += rows == wanted
        gap = max(
            [gap, *(abs(row["probability"] - other["probability"]) for row, other in zip(rows, wanted, strict=True))]
        )
    lists = f"of {len(checked)} lists, {same_lists} in its order and {same_rows} to the last bit"
    return f"{lists}; probabilities within {gap:.1g}"


def megabytes(server: psutil.Process) -> str:
    return f"{server.memory_info().rss / 1e6:,.0f} MB"


@click.command()
@click.argument("run", type=click.Path(exists=True, path_type=Path))
@click.option("--relation", help="[default: the run's first]")
@click.option("--requests", default=100_000, show_default=True)
@click.option("--clients", default=16, show_default=True)
@click.option("--top-k", default=10, show_default=True)
@click.option("--swaps", default=3, show_default=True)
def main(run: Path, relation: str | None, requests: int, clients: int, top_k: int, swaps: int) -> None:
    model = hv.load_model(run)
    found = model.relation(relation or model.targets[0])
    ids = model.data.nodes[found.source_type].ids
    sources = ids.take(np.random.default_rng(0).permutation(len(ids))[:SOURCES]).to_pylist()
    bodies = [{"relation": ":".join(found), "sources": [source], "top_k": top_k} for source in sources]
    with tempfile.TemporaryDirectory() as scratch:
        link, copies = Path(scratch, "run"), [shutil.copytree(run, Path(scratch, name)) for name in "ab"]
        link.symlink_to(copies[0])
        start = time.perf_counter()
        with serving(link) as (server, port):
            print(f"Ready after {time.perf_counter() - start:.1f} s")
            alone = asyncio.run(ask(port, bodies, 1, lambda sent: sent >= min(requests, CHECKED)))
            print(f"One client: {alone}; the first took {1000 * alone.seconds[0]:.1f} ms")
            asyncio.run(ask(port, bodies, clients, lambda sent: sent >= min(requests, WARM_UP)))
            before, cpu, start = megabytes(server), sum(server.cpu_times()[:2]), time.perf_counter()
            load = asyncio.run(ask(port, bodies, clients, lambda sent: sent >= requests))
            rate, cpu = requests / (time.perf_counter() - start), sum(server.cpu_times()[:2]) - cpu
            print(f"{clients} clients: {load}")
            print(f"{rate:,.0f} requests a second; {1000 * cpu / requests:.2f} ms of the server's CPU each")
            print(f"Memory: {before} before, {megabytes(server)} after")
            start = time.perf_counter()
            again = asyncio.run(ask(port, bodies[:CHECKED], clients, lambda sent: sent >= requests, repeats=True))
            print(f"{CHECKED} sources over and over: {again}; {requests / (time.perf_counter() - start):,.0f} a second")
            for count in range(1, swaps + 1):
                swapped = asyncio.run(swap(link, copies[count % 2], port, bodies, clients))
                print(f"Swap {count}: {swapped}; then {megabytes(server)}")
    print(f"Beside predict: {equality(model, bodies, load.answers)}")


if __name__ == "__main__":
    main()
