"""Whether a source that is not in the graph gets as good a list as if it had been, and what that list costs.

python -m perf.visitors lastfm plays --sources 450
python -m perf.visitors generated buys --sources 600

Some sources are taken out wholly. A third of them are then given 3 of their links, a third 10, and a third all but a
tenth. Their other links are the answers. Each is asked for in four ways, with the same links:

- like: through `like=`, by a model that never saw it;
- added: as a node of a newer graph, by the same model;
- trained: as a node of the graph that a second model is trained on;
- popular: the most linked targets that it does not have, as a floor.

Probabilities assume that a tenth of the links are missing, so promised / found should be near 1 in the last row only.
"""

import time
import warnings
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

import dgl_hvgae as hv
from dgl_hvgae.config import DEFAULT_MODEL
from dgl_hvgae.graph.arrays import Ints, seeded
from dgl_hvgae.graph.changes import among_nodes
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor, with_visitor
from perf.generate import power_law_graph

GIVEN = ("3", "10", "all")
LEAST_LINKS, DEPTH = 12, 20
DISCOUNT = 1 / np.log2(np.arange(DEPTH) + 2)


def taken_out(data: Dataset, relation: Relation, count: int, seed: int) -> tuple[Dataset, pd.DataFrame]:
    """The graph without `count` sources, and for each of those its id, group, given links and answers."""
    rng, links = seeded(seed, "visitors"), data.adjacency(relation)
    chosen = rng.permutation(np.flatnonzero(links.getnnz(axis=1) >= LEAST_LINKS))[:count]
    kept = {name: np.ones(len(nodes), bool) for name, nodes in data.nodes.items()}
    kept[relation.source_type][chosen] = False
    sources, targets = (np.array(data.nodes[name].ids.to_pylist()) for name in relation.ends())

    def parted(source: int, given: str) -> tuple[str, str, Ints, Ints]:
        linked = links[source].indices
        linked = targets[rng.permutation(linked[kept[relation.target_type][linked]])]
        cut = len(linked) - max(round(len(linked) / 10), 1) if given == "all" else int(given)
        return sources[source], given, linked[:cut], linked[cut:]

    rows = [parted(source, GIVEN[at % len(GIVEN)]) for at, source in enumerate(chosen)]
    return among_nodes(data, kept), pd.DataFrame(rows, columns=["id", "given", "liked", "answers"])


def put_back(data: Dataset, relation: Relation, visitors: pd.DataFrame) -> Dataset:
    for each in visitors.itertuples():
        liked = np.sort(data.nodes[relation.target_type].rows(each.liked))
        data = with_visitor(data, Visitor(each.id, relation, liked, None))
    return data


def trained(data: Dataset, relation: Relation, name: str, seed: int, run: Path | None) -> hv.TrainedModel:
    if run and run.exists():
        return hv.load_model(run)
    model = hv.fit(data, name, targets=relation, seed=seed)
    if run:
        model.save(run)
    return model


def judged(top: pd.DataFrame, answers: Ints) -> dict[str, float]:
    is_found = top.target.isin(answers).to_numpy()
    ndcg = DISCOUNT[: len(top)] @ is_found / DISCOUNT[: len(answers)].sum()
    return {"ndcg@20": ndcg, "promised": top.probability.sum(), "found": is_found.sum()}


@click.command(help=__doc__)
@click.argument("source")
@click.argument("relation_name", metavar="RELATION")
@click.option("--model", "name", default=DEFAULT_MODEL, show_default=True)
@click.option("--sources", "count", default=150, show_default=True, help="How many are taken out.")
@click.option("--edges", default=300_000, show_default=True, help="Of the generated graph.")
@click.option("--runs", type=click.Path(path_type=Path), help="A folder in which the two runs are kept for next time.")
@click.option("--seed", default=1, show_default=True)
def main(source: str, relation_name: str, name: str, count: int, edges: int, runs: Path | None, seed: int) -> None:
    warnings.simplefilter("ignore", hv.HvgaeWarning)
    data = power_law_graph(edges // 10, edges, seed) if source == "generated" else hv.load_dataset(source)
    # The given links are drawn at random, so their times would tell of the answers.
    undated = {
        key: replace(
            links.select(slice(None)), time=None, negatives=links.negatives and replace(links.negatives, time=None)
        )
        for key, links in data.links.items()
    }
    data, relation = replace(data, links=undated), data.relation(relation_name)
    without, visitors = taken_out(data, relation, count, seed)
    whole = put_back(without, relation, visitors)
    model = trained(without, relation, name, seed, runs and runs / "without")
    added, retrained = model.with_data(whole), trained(whole, relation, name, seed, runs and runs / "whole")
    ways = {
        "like": lambda each: model.predict(top_k=DEPTH, like=each.liked),
        "added": lambda each: added.predict(top_k=DEPTH, sources=each.id),
        "trained": lambda each: retrained.predict(top_k=DEPTH, sources=each.id),
        "popular": lambda each: model.predict(top_k=DEPTH, like=[], exclude=each.liked),
    }
    rows = []
    for way, ask in ways.items():
        for each in visitors.itertuples():
            start, top = time.process_time(), ask(each)
            milliseconds = 1e3 * (time.process_time() - start)
            asked = {"way": way, "id": each.id, "given": each.given}
            rows.append({**asked, "ms": milliseconds, **judged(top, each.answers)})
    table = pd.DataFrame(rows)
    groups = table.groupby(["given", "way"], sort=False)
    figures = {"ndcg@20": groups["ndcg@20"].mean(), "promised / found": groups.promised.sum() / groups.found.sum()}
    click.echo(pd.DataFrame({**figures, "CPU ms": groups.ms.median()}).unstack(sort=False).round(3).to_string())
    each = table.pivot(index=["given", "id"], columns="way", values="ndcg@20")
    for given, gap in (each["like"] - each["trained"]).groupby("given"):
        click.echo(f"Given {given}: like - trained is {gap.mean():+.3f} ± {1.96 * gap.sem():.3f} (95%).")


if __name__ == "__main__":
    main()
