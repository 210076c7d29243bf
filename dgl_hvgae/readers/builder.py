"""From rows of ids to a dataset. Ids are sorted, so the order of the rows does not matter."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Features, Floats, Ints, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.ids import as_text
from dgl_hvgae.graph.links import Links, merge_links
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.edge_rows import EdgeRows, concatenated
from dgl_hvgae.readers.input_checks import refuse_misspellings, twin_id_notes
from dgl_hvgae.readers.table import counted, distinct, joined
from dgl_hvgae.readers.time_units import in_one_unit
from dgl_hvgae.readers.values import Spelling


@dataclass
class GraphBuilder:
    """Collects node tables and rows of edges. `like` is the dataset of a run, whose attribute encoders are reused."""

    name: str
    like: Dataset | None = None
    nodes: dict[str, Nodes] = field(default_factory=dict)  # from node tables; edges may add more
    edges: dict[Relation, list[EdgeRows]] = field(default_factory=dict)
    names: dict[str, list[pa.Table]] = field(default_factory=dict)  # (id, name) rows that edge tables give
    notes: list[str] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)  # becomes `Dataset.reading`
    added_to: Dataset | None = None  # `like`, where the rows are only additions to it

    @classmethod
    def adding_to(cls, data: Dataset) -> "GraphBuilder":
        return cls(data.name, data, reading=deepcopy(dict(data.reading or {})), added_to=data)

    def spelling(self, table_name: str = "", stated: Spelling | None = None) -> Spelling:
        """A table's spelling, whose findings are kept with the dataset."""
        found = self.reading.setdefault("found", {}).setdefault(table_name, {})
        return replace(stated or Spelling(), found=found, earlier=dict(found) if self.added_to else {})

    def add_edges(self, relation: Relation, rows: EdgeRows) -> None:
        if len(rows):
            self.edges.setdefault(relation, []).append(rows.complete(relation))

    def build(self) -> Dataset:
        if not self.edges:
            raise InputError(f"{self.name}: the graph has no links. Add at least one.")
        edges = in_one_unit(self.edges, self.like, self.notes)
        rows = {relation: concatenated(relation, edges[relation]) for relation in sorted(edges)}
        refuse_misspellings(self.nodes, rows)
        columns: dict[str, list[pa.ChunkedArray]] = defaultdict(list)
        for relation, merged in rows.items():
            columns[relation.source_type].append(merged.source)
            columns[relation.target_type].append(merged.target)
        for node_type, table in self.nodes.items():
            columns[node_type].append(pa.chunked_array([as_text(table.ids)]))
        limits.check_limit(self.name, len(columns), limits.NODE_TYPES, "node types", "Check the columns of types.")
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            numbered = dict(zip(columns, pool.map(_number, columns.values()), strict=True))
            ends = [[next(numbered[node_type][1]) for node_type in relation.ends()] for relation in rows]
            links = dict(zip(rows, pool.map(_merge, rows, rows.values(), ends), strict=True))
        nodes = {node_type: self._placed(node_type, *numbered[node_type]) for node_type in sorted(numbered)}
        nodes |= {name: with_usual_names(nodes[name], tables) for name, tables in self.names.items() if name in nodes}
        for relation, merged in rows.items():
            self.notes += link_notes(relation, len(merged), links[relation], merged.weight, merged.negative)
        if self.like is None and not any(map(len, links.values())):
            raise InputError(" ".join([f"{self.name}: the graph has no links, only known negatives.", *self.notes]))
        notes = tuple(dict.fromkeys([*self.notes, *twin_id_notes(nodes)]))
        return Dataset(nodes, links, self.name, notes, reading=self.reading or None)

    def _placed(self, node_type: str, ids: pa.Array, positions: Iterator[Ints]) -> Nodes:
        if node_type not in self.nodes:
            return Nodes(ids)
        origins = np.full(len(ids), -1)
        origins[next(positions)] = np.arange(len(self.nodes[node_type]))
        return rearranged(self.nodes[node_type], ids, origins)


def _merge(relation: Relation, rows: EdgeRows, ends: list[Ints]) -> Links:
    return checked_links(
        relation,
        *ends,
        directed=rows.directed,
        weight=rows.weight,
        time=rows.time,
        negative=rows.negative,
        given_part=rows.split,
    )


def checked_links(relation: Relation, source: Ints, target: Ints, **columns: Any) -> Links:
    """The result of `merge_links`, after a check that all weights and times are finite."""
    with np.errstate(over="ignore"):
        links = merge_links(source, target, within_type=relation.within_type, **columns)
    for name, column in (("weight", columns.get("weight")), ("weight", links.weight), ("time", columns.get("time"))):
        if column is not None and not np.isfinite(column).all():
            raise InputError(f"'{relation}' has a {name} that is NaN, infinite or too large. Correct it or scale it.")
    return links


def link_notes(
    relation: Relation, rows: int, links: Links, weight: Floats | None = None, negative: Mask | None = None
) -> Iterator[str]:
    """What became of a relation's rows, given their `weight` and which of them were marked `negative`."""
    negatives = len(links.known_negatives())
    if repeats := rows - len(links) - negatives:
        order = "" if links.directed else ", in either direction"
        dates = "" if links.events is None else ", and the date of every row is kept"
        yield (
            f"{relation}: merged {counted(repeats, 'row')} whose pair another row has too{order}. "
            f"Each pair counts once{dates}."
        )
    if weight is not None and (returns := np.count_nonzero(weight < 0)):
        yield (
            f"{relation}: found a negative weight in {counted(returns, 'row')}. "
            "Like a return, it is subtracted from what the pair had until then."
        )
    if negatives:
        reasons = ["they fail the `positive` rule"] * bool(negative is not None and negative.any())
        reasons += ["their weights add up to 0 or less"] * bool(weight is not None and np.any(weight <= 0))
        yield (
            f"{relation}: found {counted(negatives, 'known negative')}. Such pairs are not links and are never "
            f"suggested, because {' or '.join(reasons)}."
        )


def with_usual_names(nodes: Nodes, tables: list[pa.Table]) -> Nodes:
    """The nodes, where each that has no name takes the one that most rows give it."""
    votes = pa.concat_tables(tables).group_by(["id", "name"]).aggregate([([], "count_all")])
    votes = votes.sort_by([("count_all", "descending"), ("name", "ascending")])
    rows = Nodes(votes["id"].combine_chunks()).rows(nodes.ids)
    names = votes["name"].combine_chunks().take(pa.array(rows, mask=rows < 0)).cast(pa.string())
    return replace(nodes, names=names if nodes.names is None else pc.coalesce(nodes.names, names))


def rearranged(nodes: Nodes, ids: pa.Array, origins: Ints) -> Nodes:
    """Nodes `ids`, where node i has the name and features of row `origins[i]` of `nodes`, or none for -1."""
    names = None if nodes.names is None else nodes.names.take(pa.array(origins, mask=origins < 0))
    return replace(nodes, ids=ids, names=names, features=_feature_rows(nodes.features, origins))


def _feature_rows(features: Features | None, origins: Ints) -> Features | None:
    if features is None or np.array_equal(origins, np.arange(features.shape[0])):
        return features
    known = np.flatnonzero(origins >= 0)
    entries = np.ones(len(known), np.float32), (known, origins[known])
    return sp.csr_matrix(entries, shape=(len(origins), features.shape[0])) @ features


def _number(columns: list[pa.ChunkedArray]) -> tuple[pa.Array, Iterator[Ints]]:
    """The sorted distinct ids, and each column in turn as positions among them."""
    ids, codes = distinct(joined(columns))
    order = pc.sort_indices(ids).to_numpy()
    position = np.empty(len(ids), np.int32)
    position[order] = np.arange(len(ids), dtype=np.int32)
    boundaries = np.cumsum([len(column) for column in columns])[:-1]
    return ids.take(order).cast(pa.string()), iter(np.split(position[codes], boundaries))
