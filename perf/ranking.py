"""Filtered ranking of every test link, in hvgae and in PyKEEN's evaluator, from the same embeddings.

python -m perf.ranking --nodes 10000 --edges 100000
"""

import time
from collections.abc import Callable, Mapping
from typing import Any

import click
import numpy as np
import torch

from dgl_hvgae.evaluation import evaluate
from dgl_hvgae.graph.arrays import Floats, seeded
from dgl_hvgae.graph.candidates import excluded_pairs
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.scoring.inner_product import InnerProductScorer
from perf.generate import FOLLOWS, Population, planted_links
from perf.isolated import isolated

WIDTH, GROUPS, REPEATS = 64, 100, 2
PYKEEN_BATCHES = (64, 512)
Codes = Mapping[str, Floats]
Figures = tuple[float, float]  # MRR and Hits@10


def problem(nodes: int, edges: int) -> tuple[Dataset, Codes]:
    """One node type, as PyKEEN knows no others. Nodes have attributes, so that hvgae counts every test link."""
    rng = seeded(0, "ranking")
    users = Population(nodes, GROUPS, rng)
    vectors = (rng.normal(size=(GROUPS, WIDTH))[users.group] + rng.normal(size=(nodes, WIDTH))).astype(np.float32)
    data = Dataset(
        {"user": Nodes(numbered_ids(nodes), features=vectors)}, {FOLLOWS: planted_links(users, users, edges)}
    )
    return split_dataset(data), {"user": vectors}


def with_hvgae(data: Dataset, codes: Codes) -> Callable[[], Figures]:
    def run() -> Figures:
        scorer = InnerProductScorer(codes)
        overall = evaluate(data, scorer, baselines=False, audit=False, sources=len(codes["user"])).overall
        return overall["mrr"], overall["hits@10"]

    return run


def with_pykeen(data: Dataset, codes: Codes, batch: int, relation: Relation = FOLLOWS) -> Callable[[], Figures]:
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import EvaluationOnlyModel
    from pykeen.triples import KGInfo

    heads, tails = (torch.from_numpy(codes[node_type]) for node_type in relation.ends())

    class InnerProduct(EvaluationOnlyModel):
        """One matrix product, which is faster than PyKEEN's own DistMult: only the evaluators differ."""

        def score_t(self, hr_batch: torch.Tensor, **_: Any) -> torch.Tensor:
            return heads[hr_batch[:, 0]] @ tails.T

        score_h = score_t  # required, and never called

    def triples(source: Any, target: Any) -> torch.Tensor:
        return torch.from_numpy(np.column_stack([source, np.zeros_like(source), target])).long()

    assert data.split is not None
    model, test = InnerProduct(KGInfo(len(tails), 1, False)), data.held_out(relation, Part.TEST)
    model.register_buffer("tails", tails)  # PyKEEN finds the device from a buffer
    asked, known = triples(test.source, test.target), triples(*excluded_pairs(data.without_test, relation).nonzero())

    def run() -> Figures:
        evaluator = RankBasedEvaluator(metrics=["mrr", "hits@k"], add_defaults=False)
        result = evaluator.evaluate(
            model, asked, batch_size=batch, additional_filter_triples=known, targets=["tail"], use_tqdm=False
        )
        return result.get_metric("tail.realistic.mrr"), result.get_metric("tail.realistic.hits@10")

    return run


def measure(contender: Callable[..., Callable[[], Figures]], nodes: int, edges: int, *args: int) -> tuple[float, ...]:
    run, seconds = contender(*problem(nodes, edges), *args), []
    for _ in range(REPEATS):
        started = time.perf_counter()
        figures = run()
        seconds.append(time.perf_counter() - started)
    return min(seconds), *figures


@click.command(help=__doc__)
@click.option("--nodes", type=click.IntRange(1000), default=10_000)
@click.option("--edges", type=click.IntRange(100), default=100_000)
def main(nodes: int, edges: int) -> None:
    results = {"hvgae": isolated(measure, with_hvgae, nodes, edges)}
    for batch in PYKEEN_BATCHES:
        results[f"PyKEEN, batch {batch}"] = isolated(measure, with_pykeen, nodes, edges, batch)
    for name, ((seconds, mrr, hits), peak) in results.items():
        ratio = seconds / results["hvgae"][0][0]
        click.echo(f"{name:18} {seconds:7.2f} s {ratio:5.1f}x {peak:6.0f} MB  MRR {mrr:.6f}  Hits@10 {hits:.6f}")


if __name__ == "__main__":
    main()
