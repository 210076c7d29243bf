"""From rows of ids to a dataset. Ids are sorted, so the order of the rows does not matter."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links, merge_links
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers.table import counted


@dataclass(frozen=True, eq=False)
class EdgeRows:
    source: pa.ChunkedArray
    target: pa.ChunkedArray
    weight: Floats | None = None
    time: Floats | None = None
    given_part: Ints | None = None
    directed: bool | None = None

    def taking(self, rows: Ints) -> "EdgeRows":
        columns = {name: getattr(self, name) for name in ("source", "target", "weight", "time", "given_part")}
        return replace(self, **{name: column.take(rows) for name, column in columns.items() if column is not None})


@dataclass
class GraphBuilder:
    name: str
    edges: dict[Relation, EdgeRows] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def build(self) -> Dataset:
        ends: dict[str, list[pa.ChunkedArray]] = defaultdict(list)
        relations = sorted(self.edges)
        for relation in relations:
            ends[relation.source_type].append(self.edges[relation].source)
            ends[relation.target_type].append(self.edges[relation].target)
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            numbered = dict(zip(ends, pool.map(_number, ends.values()), strict=True))
            rows = {node_type: iter(columns) for node_type, (_, columns) in numbered.items()}
            pairs = [(next(rows[relation.source_type]), next(rows[relation.target_type])) for relation in relations]
            links = dict(zip(relations, pool.map(self._merge, relations, pairs), strict=True))
        nodes = {node_type: Nodes(numbered[node_type][0]) for node_type in sorted(numbered)}
        return Dataset(nodes, links, self.name, (*self.notes, *self._merge_notes(links)))

    def _merge(self, relation: Relation, pair: tuple[Ints, Ints]) -> Links:
        rows = self.edges[relation]
        return merge_links(
            *pair,
            within_type=relation.within_type,
            directed=rows.directed,
            weight=rows.weight,
            time=rows.time,
            given_part=rows.given_part,
        )

    def _merge_notes(self, links: dict[Relation, Links]) -> Iterable[str]:
        for relation, own in links.items():
            merged = len(self.edges[relation].source) - len(own)
            if merged:
                why = "repeat a link" if own.directed else "repeat a link or list it from its other end"
                yield f"{relation}: merged {counted(merged, 'row')} that {why}."


def _number(columns: list[pa.ChunkedArray]) -> tuple[pa.Array, list[Ints]]:
    """The sorted distinct ids, and each column as positions among them."""
    coded = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string()).dictionary_encode()
    ids = coded.chunks[-1].dictionary
    order = pc.sort_indices(ids).to_numpy()
    position = np.empty(len(ids), np.int32)
    position[order] = np.arange(len(ids), dtype=np.int32)
    rows = position[np.concatenate([chunk.indices.to_numpy() for chunk in coded.chunks])]
    return ids.take(order), np.split(rows, np.cumsum([len(column) for column in columns])[:-1])
