"""Seeded graphs of any size, with power-law degrees and planted structure.

python -m perf.generate edges.parquet --nodes 2000000 --edges 20000000
"""

from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, key_pairs, pair_keys, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.graph.schema import Relation

BUYS = Relation("user", "buys", "item")
FOLLOWS = Relation("user", "follows", "user")
TAGGED = Relation("item", "tagged", "tag")
NODES_PER_GROUP = 500
GROUPS_PER_FAMILY = 10
REACH = (0.7, 0.2, 0.1)  # the share of links that stay in a group, stay in its family, and go anywhere
TAIL = 1.5  # Pareto exponent of popularity: degrees fall off as d^-2.5


class Population:
    """Nodes of one type, each with a hidden group and a popularity. A node's row tells neither."""

    def __init__(self, size: int, groups: int, rng: np.random.Generator) -> None:
        self.size, self.groups, self.rng = size, groups, rng
        self.rows = rng.permutation(size)
        self.cumulative: Floats = np.concatenate([[0], np.cumsum(1 + rng.pareto(TAIL, size))])
        self.group = np.empty(size, np.int64)
        self.group[self.rows] = np.arange(size) * groups // size

    def draw(self, first_group: Ints, last_group: Ints) -> Ints:
        """A node for each span of groups, by popularity."""
        start = np.minimum(-(-first_group * self.size // self.groups), self.size - 1)
        stop = np.maximum(-(-(np.minimum(last_group, self.groups - 1) + 1) * self.size // self.groups), start + 1)
        drawn = self.rng.uniform(self.cumulative[start], self.cumulative[stop])
        return self.rows[np.minimum(np.searchsorted(self.cumulative, drawn, side="right"), self.size) - 1]

    def anywhere(self, count: int) -> Ints:
        drawn = np.sort(self.rng.uniform(0, self.cumulative[-1], count))  # sorted, so that later look-ups stay in cache
        return self.rows[np.minimum(np.searchsorted(self.cumulative, drawn, side="right"), self.size) - 1]

    def near(self, groups: Ints) -> Ints:
        span = np.array([1, GROUPS_PER_FAMILY, self.groups])[self.rng.choice(len(REACH), len(groups), p=REACH)]
        first = groups // span * span
        return self.draw(first, first + span - 1)


def planted_links(sources: Population, targets: Population, count: int) -> Links:
    """Exactly `count` distinct links, none from a node to itself."""
    if 4 * count > sources.size * targets.size:
        raise click.UsageError("Too many edges for so few nodes.")
    keys = np.empty(0, np.int64)
    while len(keys) < count:
        source = sources.anywhere(int(1.5 * (count - len(keys))) + 100)
        target = targets.near(sources.group[source])
        drawn = pair_keys(source, target)[source != target] if sources is targets else pair_keys(source, target)
        keys = np.sort(np.concatenate([keys, drawn]))
        keys = keys[np.diff(keys, prepend=-1) != 0]
    return Links(*key_pairs(np.delete(keys, sources.rng.choice(len(keys), len(keys) - count, replace=False))))


def populations(sizes: dict[str, int], seed: int) -> dict[str, Population]:
    groups = max(sum(sizes.values()) // NODES_PER_GROUP, 2)
    return {name: Population(size, groups, seeded(seed, name)) for name, size in sizes.items()}


def power_law_graph(nodes: int, edges: int, seed: int = 0) -> Dataset:
    """Users, items and tags without features. Eight links in ten are `buys`, the target."""
    sizes = {"user": nodes * 60 // 100, "tag": nodes // 100}
    sizes["item"] = nodes - sum(sizes.values())
    types = populations(sizes, seed)
    counts = {BUYS: edges - 2 * (edges // 10), FOLLOWS: edges // 10, TAGGED: edges // 10}
    links = {
        relation: planted_links(types[relation.source_type], types[relation.target_type], count)
        for relation, count in counts.items()
    }
    return Dataset({name: Nodes(numbered_ids(size)) for name, size in sizes.items()}, links, "power-law", (), (BUYS,))


def film_graph(scale: int, seed: int = 0) -> Dataset:
    """IMDB's shape, `scale` times as large: movies with seven of 3066 words, and people with their movies' words."""
    sizes = {"movie": 4278 * scale, "director": 2081 * scale, "actor": 5257 * scale, "word": 3066}
    types = populations(sizes, seed)
    movies = types["movie"]

    def for_each_movie(name: str, count: int) -> Links:
        movie = np.repeat(np.arange(movies.size), count)
        return Links(*key_pairs(np.unique(pair_keys(types[name].near(movies.group[movie]), movie))))

    words = for_each_movie("word", 7)
    features = sp.csr_matrix((np.ones(len(words), np.float32), (words.target, words.source)), (movies.size, 3066))
    links = {
        Relation("actor", "acts_in", "movie"): for_each_movie("actor", 3),
        Relation("director", "directs", "movie"): for_each_movie("director", 1),
    }
    people = {link.source_type: Nodes(numbered_ids(sizes[link.source_type]), derived_from=link) for link in links}
    return Dataset({"movie": Nodes(numbered_ids(movies.size), features=features), **people}, links, f"films-x{scale}")


def edge_table(data: Dataset) -> pa.Table:
    """The five-column table that `hvgae preprocess` reads. An undirected link is listed both ways."""
    return pa.concat_tables(
        pa.table(
            {
                "source_type": pa.repeat(relation.source_type, len(source)),
                "source": data.nodes[relation.source_type].ids.take(source),
                "relation": pa.repeat(relation.name, len(source)),
                "target_type": pa.repeat(relation.target_type, len(source)),
                "target": data.nodes[relation.target_type].ids.take(target),
            }
        )
        for relation, links in data.links.items()
        for source, target, _ in [links.both_ways()]
    )


@click.command(help=__doc__)
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--nodes", type=click.IntRange(1000), default=200_000)
@click.option("--edges", type=click.IntRange(10), default=2_000_000)
@click.option("--seed", default=0)
def main(path: Path, nodes: int, edges: int, seed: int) -> None:
    from pyarrow import csv, parquet

    write = parquet.write_table if path.suffix == ".parquet" else csv.write_csv
    write(edge_table(power_law_graph(nodes, edges, seed)), path)


if __name__ == "__main__":
    main()
