"""What `predict` spends around the scorer: ids, exclusions, probabilities and the DataFrame, in CPU time.

The scorer is a stand-in that looks its lists up, so it costs next to nothing.

python -m perf.overhead --sources 200000 --candidates 300000 --links 3000000
"""

import tempfile
import time
from collections.abc import Callable
from typing import Any

import click
import numpy as np

import dgl_hvgae as hv
from dgl_hvgae.api.predictor import Predictor
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.storage.tables import write_table
from perf.generate import BUYS, planted_links, populations

K, CALLS, BATCH = 20, 500, 20_000


class FixedLists(Scorer):
    """Ranks the candidates by their rows, and ignores what is excluded."""

    def pairs(self, relation: Any, source: Any, target: Any) -> Any:
        return -target.astype(np.float32)

    def rows(self, *arguments: Any) -> Any:
        raise NotImplementedError

    def top_k(self, relation: Any, nodes: Any, k: int, exclude: Any, reverse: bool = False) -> Any:
        best = np.arange(k, dtype=np.int32)[None].repeat(len(nodes), 0)
        return best, -best.astype(np.float32)


def shop(sources: int, candidates: int, links: int) -> hv.Dataset:
    types = populations({"user": sources, "item": candidates}, 0)
    nodes = {name: Nodes(numbered_ids(population.size)) for name, population in types.items()}
    return hv.Dataset(nodes, {BUYS: planted_links(types["user"], types["item"], links)})


def stand_in(data: hv.Dataset) -> Predictor:
    """A predictor on `data`, with the calibration of a small graph."""
    small = hv.fit(shop(300, 300, 3000), "popularity")
    small.predict(sources="0")
    predictor = Predictor(small.model, data, small.fitted)
    predictor.scorer = FixedLists()
    return predictor


def report(name: str, call: Callable[[int], object], calls: int, each: int = 1) -> None:
    started = time.process_time()
    for at in range(calls):
        call(at)
    click.echo(f"{name:<44}{(time.process_time() - started) / calls / each * 1e3:10.4f} ms")


@click.command(help=__doc__)
@click.option("--sources", type=click.IntRange(BATCH), default=200_000)
@click.option("--candidates", type=click.IntRange(1000), default=300_000)
@click.option("--links", type=click.IntRange(1), default=3_000_000)
def main(sources: int, candidates: int, links: int) -> None:
    model = stand_in(shop(sources, candidates, links))

    def one(**options: Any) -> Callable[[int], object]:
        return lambda at: model.predict("buys", K, sources=[str(at)], **options)

    report("The first answer", one(), 1)
    report("The next five, with the index of the ids", one(), 5)
    report("One source", one(), CALLS)
    stock = list(map(str, range(0, candidates, 2)))
    report("Among half of the candidates, at first", one(among=stock), 1)
    report("Among the same again", one(among=stock), CALLS)
    report("Among 100", one(among=stock[:100]), CALLS)
    report("Without 5", one(exclude=stock[:5]), CALLS)
    batch = list(map(str, range(BATCH)))
    report("A source, in a batch", lambda _: model.predict("buys", K, sources=batch), 1, BATCH)
    with tempfile.TemporaryDirectory() as folder:
        stream = model.predict_blocks("buys", K)
        report("A source, streamed to Parquet", lambda _: write_table(stream, f"{folder}/all.parquet"), 1, sources)


if __name__ == "__main__":
    main()
