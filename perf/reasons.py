"""Whether the path that `--why` names carries the score, and what the column costs.

python -m perf.reasons hetionet binds --model evidence
"""

import time

import click
import numpy as np

import dgl_hvgae as hv
from dgl_hvgae.config import DEFAULT_MODEL
from dgl_hvgae.explanation.result import NamedPath, Node
from dgl_hvgae.graph.arrays import pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

RIVAL_PATHS = 50
Removal = set[tuple[Relation, int]]  # links, by their position in a relation


def score_drops(model: hv.TrainedModel, relation: str, count: int, seed: int = 0) -> np.ndarray:
    """(predictions, 3): the fall in score without the best path, as many other links of its nodes, or another path."""
    data, found, rng = model.data, model.relation(relation), np.random.default_rng(seed)
    drops = []
    for row in model.predict(relation, 5).sample(frac=1, random_state=seed).itertuples():
        paths = model.explain(relation, row.source, row.target, RIVAL_PATHS).paths
        paths = [path for path in paths if all(link.relation and not link.negative for link in path.links)]
        if len(paths) < 2 or (others := other_links(data, paths[0], rng)) is None:
            continue
        pair = data.nodes[found.source_type].rows([row.source]), data.nodes[found.target_type].rows([row.target])
        removals = path_links(data, paths[0]), others, path_links(data, paths[rng.integers(1, len(paths))])
        drops.append(
            [row.score - model.model.scorer(without(data, values)).pairs(found, *pair)[0] for values in removals]
        )
        if len(drops) == count:
            break
    return np.array(drops)


def path_links(data: Dataset, path: NamedPath) -> Removal:
    found = set()
    for link in path.links:
        relation = data.relation(link.relation)
        links = data.links[relation]
        ends = (
            data.nodes[relation.source_type].rows([link.source]),
            data.nodes[relation.target_type].rows([link.target]),
        )
        is_named = pair_keys(links.source, links.target) == pair_keys(*ends, unordered=not links.directed)
        found.add((relation, np.flatnonzero(is_named).item()))
    return found


def other_links(data: Dataset, path: NamedPath, rng: np.random.Generator) -> Removal | None:
    """As many as the path has: one of the source's, one of the target's, and the rest of the nodes between."""
    named = path_links(data, path)
    chosen: Removal = set()
    for node in [path.nodes[0], path.nodes[-1], *path.nodes[1:-1]][: len(named)]:
        free = sorted(node_links(data, node) - named - chosen)
        if not free:
            return None
        chosen.add(free[rng.integers(len(free))])
    return chosen


def node_links(data: Dataset, node: Node) -> Removal:
    row = data.nodes[node.type].rows([node.id]).item()
    return {
        (relation, position)
        for relation, links in data.links.items()
        for node_type, end in zip(relation.ends(), (links.source, links.target), strict=True)
        if node_type == node.type
        for position in np.flatnonzero(end == row).tolist()
    }


def without(data: Dataset, removal: Removal) -> Dataset:
    kept = {relation: np.ones(len(data.links[relation]), bool) for relation, _ in removal}
    for relation, position in removal:
        kept[relation][position] = False
    return data.keeping(kept)


@click.command(help=__doc__)
@click.argument("source")
@click.argument("relation")
@click.option("--model", "name", default=DEFAULT_MODEL, show_default=True)
@click.option("--predictions", default=100, show_default=True, help="0 leaves only the timing.")
def main(source: str, relation: str, name: str, predictions: int) -> None:
    model = hv.fit(source, name, targets=relation)
    model.predict(top_k=1, why=True)
    for why in (False, True):
        start = time.perf_counter()
        rows = len(model.predict(why=why))
        click.echo(f"{rows:,} rows, why={why}: {time.perf_counter() - start:.2f} s")
    if predictions:
        drops = score_drops(model, relation, predictions)
        for title, values in zip(("the named path", "other links", "another path"), drops.T, strict=True):
            margin = 1.96 * values.std() / len(values) ** 0.5
            click.echo(f"without {title}, the score falls by {values.mean():.3f} ± {margin:.3f}")
        wins = np.mean(drops[:, :1] > drops[:, 1:], axis=0)
        click.echo(f"of {len(drops)}, the named path beats other links in {wins[0]:.0%}, another path in {wins[1]:.0%}")


if __name__ == "__main__":
    main()
