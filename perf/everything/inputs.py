"""Generated tables of each shape, as a user would have them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import yaml
from pyarrow import csv

from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.graph.schema import Relation
from perf.generate import BUYS, FOLLOWS, TAGGED, edge_table, planted_links, populations

LINKS_PER_NODE = 6
FEW = {BUYS: 0.8, FOLLOWS: 0.1, TAGGED: 0.1}  # each relation's share of the links
MANY = {BUYS: 0.25} | {kind._replace(name=f"{kind.name}{at}"): 0.025 for kind in FEW for at in range(10)}
WORDS_PER_GROUP, WORDS_PER_TITLE = 50, 6


def write_input(folder: Path, shape: str, nodes: int) -> None:
    """`graph.yaml`, its tables, as many pairs to score as there are nodes, and a hundredth as many new rows."""
    rng, sizes = seeded(0, shape), {"user": nodes * 55 // 100, "item": nodes * 40 // 100, "tag": nodes * 5 // 100}
    types = populations(sizes, seed=1)
    shares: dict[Relation, float] = MANY if shape == "relations" else FEW
    links = {
        relation: planted_links(*map(types.get, relation.ends()), int(share * LINKS_PER_NODE * nodes))
        for relation, share in shares.items()
    }
    if shape == "hubs":  # at each end of each relation, one node is linked to half of the other end
        for relation, entry in links.items():
            sources, targets = (np.arange(1, sizes[end], 2) for end in relation.ends())
            ends = np.hstack([(entry.source, entry.target), (sources, 0 * sources), (0 * targets, targets)])
            links[relation] = merge_links(*ends, within_type=relation.within_type, directed=True)
    tables = {"edges": edge_table(Dataset({name: Nodes(numbered_ids(size)) for name, size in sizes.items()}, links))}
    description = {"edges": [{"table": "edges.csv"}], "targets": [relation.name for relation in list(links)[::8]]}
    if shape == "attributes":
        tables |= {name: _attributes(types[name].group, rng.integers) for name in ("user", "item")}
        kinds = {"title": "text", "country": "category", "price": "number"}
        description["nodes"] = {
            name: {"table": f"{name}.csv", "id": "id", "attributes": dict(kinds)} for name in ("user", "item")
        }
    folder.mkdir(parents=True)
    for name, table in tables.items():
        csv.write_csv(table, folder / f"{name}.csv")
    (folder / "graph.yaml").write_text(yaml.safe_dump(description))
    pairs = {end: rng.choice(getattr(links[BUYS], end), nodes) for end in ("source", "target")}
    csv.write_csv(pa.table(pairs), folder / "pairs.txt")
    new_rows = {end: rows[: nodes // 100] for end, rows in pairs.items()}
    csv.write_csv(pa.table({**new_rows, "relation": [BUYS.name] * (nodes // 100)}), folder / "today.txt")


def _attributes(groups: np.ndarray, draw: Callable[..., np.ndarray]) -> pa.Table:
    words = WORDS_PER_GROUP * groups[:, None] + draw(2 * WORDS_PER_GROUP, size=(len(groups), WORDS_PER_TITLE))
    return pa.table(
        {
            "id": numbered_ids(len(groups)),
            "title": [" ".join(f"w{word}" for word in row) for row in words],
            "country": [f"c{country}" for country in draw(30, size=len(groups))],
            "price": draw(1000, size=len(groups)),
        }
    )
