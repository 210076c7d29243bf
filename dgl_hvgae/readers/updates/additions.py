"""New rows and nodes from a user's tables or objects, numbered after those of the run."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError, unknown
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.changes import with_nodes
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.events import Events
from dgl_hvgae.graph.ids import as_text
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.lookalikes import near_miss, rows_as_seen
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers.builder import GraphBuilder, with_usual_names
from dgl_hvgae.readers.described import add_described
from dgl_hvgae.readers.description import Description, parse_description
from dgl_hvgae.readers.edge_rows import EdgeRows, concatenated
from dgl_hvgae.readers.edge_table import UNNAMED_RELATION, UNTYPED_NODE, relation_rows
from dgl_hvgae.readers.formats.parts import part_files
from dgl_hvgae.readers.settings import Setting, read_settings
from dgl_hvgae.readers.sources import FOLDER_FILES, HGB_FILES, READERS
from dgl_hvgae.readers.table import Table, counted, distinct, joined, shown
from dgl_hvgae.readers.tables import is_frame
from dgl_hvgae.readers.time_units import SECONDS, in_one_unit, time_unit
from dgl_hvgae.readers.updates.matching import Matcher, Piece, pieces_of, stored_description
from dgl_hvgae.readers.values import Spelling

DESCRIPTIONS = FOLDER_FILES[:2]
RETRAIN = "A new kind of link or node needs training: leave these rows out, or train on all tables again."


class Additions(NamedTuple):
    nodes: dict[str, Nodes]  # of each type that is named: the run's nodes as they now are, and then the new ones
    rows: dict[Relation, Events]
    restated: dict[Relation, tuple[Ints, bool]]  # nodes whose links the `rows` replace, and whether they are targets
    described: dict[str, Ints]  # the nodes that a table of nodes lists


def is_tables(source: Any) -> bool:
    """Whether a source is tables, and no graph in a format of its own."""
    if not isinstance(source, str | os.PathLike):
        return is_frame(source) or (isinstance(source, Mapping) and not any(isinstance(key, tuple) for key in source))
    path = Path(source)
    if path.is_dir():
        return _description_file(path) is not None or not any((path / name).is_file() for name in FOLDER_FILES)
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    return path.name not in FOLDER_FILES[2:] + HGB_FILES and (is_yaml or path.suffix.lower() not in READERS)


class AdditionsReader:
    """Collects what is added to `data`, from any number of sources."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.builder = data, GraphBuilder.adding_to(data)
        self.notes, self.warnings = self.builder.notes, list[str]()
        self._listed: list[dict[str, Nodes]] = []
        self._restating: dict[Relation, tuple[pa.Array, bool]] = {}

    def add_tables(self, sources: list[Any]) -> None:
        """Tables that bring no description are read together, as one may look up its ids in another."""
        pieces: list[Piece] = []
        folder = Path()
        for source in sources:
            path = Path(source) if isinstance(source, str | os.PathLike) else None
            if isinstance(source, Mapping):
                description = parse_description(Setting(source, "The description", "it"), Path(), has_all_tables=False)
                self._add_own(description, [])
            elif path and (file := _description_file(path)):
                description = parse_description(read_settings(file), file.parent, has_all_tables=False)
                self._add_own(description, pieces_of(path, []) if path.is_dir() else [])
            else:
                pieces += pieces_of(source, self.warnings)
                folder = (path if path.is_dir() else path.parent) if path else folder
        if pieces:
            matcher = Matcher(self.data, stored_description(self.data, folder), self.warnings)
            matcher.add(pieces)
            self._add(matcher)

    def add_graph(self, graph: Dataset) -> None:
        """A dataset whose features, directions and columns are those of the run."""
        self._listed.append(dict(graph.nodes))
        for relation, links in graph.links.items():
            rows = links.rows()
            source = pa.chunked_array([as_text(graph.nodes[relation.source_type].ids).take(rows.source)])
            target = pa.chunked_array([as_text(graph.nodes[relation.target_type].ids).take(rows.target)])
            table = Table(pa.table({}), graph.name or "The graph")
            self.builder.add_edges(
                relation, EdgeRows(source, target, table, rows.weight, rows.time, negative=rows.negative)
            )

    def _add_own(self, description: Description, beside: list[Piece]) -> None:
        """The tables of a description that came with the rows, or if none is there, the files `beside` it."""
        matcher = Matcher(self.data, description, self.warnings)
        read = matcher.add_described()
        if not read:
            matcher.add(beside)
        used = {file for source in read if isinstance(source, Path) for file in (source, *part_files(source))}
        self.warnings += [f"{each.source}: did not use it." for each in beside if read and each.source not in used]
        self._add(matcher)

    def _add(self, matcher: Matcher) -> None:
        description = matcher.description()
        if description is not None:
            add_described(description, self.builder)
            self._restating |= dict(_restated(description, self.builder))
            self._listed.append(self.builder.nodes)
            self.builder.nodes = {}
        for table in matcher.edge_tables:
            for relation, rows in relation_rows(table, self.notes, self.builder.spelling()):
                relation = with_types(relation, self.data)
                self.builder.add_edges(relation, _judged(relation, rows, description))

    def additions(self) -> Additions:
        data, nodes, described = self.data, dict[str, Nodes](), defaultdict(list)
        edges = {relation: pieces for relation, pieces in self.builder.edges.items() if self._is_used(relation, pieces)}
        edges = dict(in_one_unit(edges, data, self.notes))
        rows = {
            relation: self._checked(relation, concatenated(relation, edges[relation])) for relation in sorted(edges)
        }
        for name, listed in (item for tables in self._listed for item in tables.items()):
            if name not in data.nodes:
                raise InputError(f"{unknown('node type', name, data.nodes)} {RETRAIN}")
            nodes[name] = with_nodes(nodes.get(name, data.nodes[name]), listed)
            described[name].append(nodes[name].rows(listed.ids))
        columns = defaultdict(list)
        for relation, found in rows.items():
            columns[relation.source_type].append(found.source)
            columns[relation.target_type].append(found.target)
        numbers = {}
        for name, ends in columns.items():
            ids, codes = distinct(joined(ends))
            nodes[name] = with_nodes(nodes.get(name, data.nodes[name]), Nodes(ids.take(pc.sort_indices(ids))))
            numbers[name] = iter(np.split(nodes[name].rows(ids)[codes], np.cumsum([len(end) for end in ends])))
            if name in self.builder.names:
                nodes[name] = with_usual_names(nodes[name], self.builder.names[name])
        self.warnings += [text for name in nodes for text in _lookalikes(name, data.nodes[name], nodes[name])]
        events = {
            relation: _events(next(numbers[relation.source_type]), next(numbers[relation.target_type]), found)
            for relation, found in rows.items()
        }
        restated = {
            relation: (nodes[relation.ends(reverse)[0]].rows(ids), reverse)
            for relation, (ids, reverse) in self._restating.items()
        }
        return Additions(nodes, events, restated, {name: np.concatenate(each) for name, each in described.items()})

    def _is_used(self, relation: Relation, pieces: list[EdgeRows]) -> bool:
        if list(relation) in (self.data.reading or {}).get("left_out", ()):
            self.notes.append(f"Left out {counted(sum(map(len, pieces)), 'row')} of '{relation}', as training did.")
            return False
        check_relation(relation, self.data, pieces[0], RETRAIN)
        return True

    def _checked(self, relation: Relation, rows: EdgeRows) -> EdgeRows:
        """Refuse rows that lack a column of the relation, or whose times have another unit."""
        links = self.data.links[relation]
        for name in ("weight", "time"):
            column = getattr(rows, name)
            if column is None and getattr(links, name) is not None:
                raise InputError(f"{rows.table.label}: '{relation}' has a {name} in the run but not here. Add it.")
            if column is not None and getattr(links, name) is None:
                self.notes.append(f"{rows.table.label}: did not use the {name}, as '{relation}' has none in the run.")
            elif column is not None:
                is_huge = np.abs(column) > np.finfo(np.float32).max
                rows.table.refuse(is_huge, lambda _, name=name: f"the {name} is too large", "Correct it.")  # type: ignore[misc]
        if rows.time is not None and links.time is not None:
            new, old = time_unit(rows.time), time_unit(links.time)
            if new and old and (new == SECONDS) != (old == SECONDS):
                raise InputError(
                    f"{rows.table.where(0)}: the times of '{relation}' are {'dates' if new == SECONDS else new} here, "
                    f"and {'dates' if old == SECONDS else old} in the run. Give them in the run's unit."
                )
        return rows


def with_types(relation: Relation, data: Dataset) -> Relation:
    """The run's relation for a table that names no types, and perhaps no relation, if only one can be meant."""
    if relation in data.links or relation.ends() != (UNTYPED_NODE, UNTYPED_NODE):
        return relation
    meant = [each for each in data.links if each.name == relation.name]
    if relation.name == UNNAMED_RELATION and not meant:
        meant = list(data.targets if data.split else data.default_targets or data.links)
    return meant[0] if len(meant) == 1 else relation


def check_relation(relation: Relation, data: Dataset, rows: EdgeRows, remedy: str) -> None:
    if relation == (UNTYPED_NODE, UNNAMED_RELATION, UNTYPED_NODE) and relation not in data.links:
        raise InputError(f"{rows.table.label}: the run has several relations. Name each row's in a column `relation`.")
    if relation not in data.links:
        problem = unknown("relation", str(relation), map(str, data.links))
        raise InputError(f"{rows.table.where(0)}: {problem} {remedy}".strip())


def _description_file(path: Path) -> Path | None:
    if path.is_dir():
        return next((path / name for name in DESCRIPTIONS if (path / name).is_file()), None)
    return path if path.suffix.lower() in (".yaml", ".yml") else None


def _judged(relation: Relation, rows: EdgeRows, description: Description | None) -> EdgeRows:
    """The rows of an edge table under the run's `positive` rule. It has only their weights to go by."""
    for edge in description.edges if description else ():
        is_on_weight = edge.positive and edge.extras.get("weight") == edge.positive.column and rows.weight is not None
        if edge.positive and is_on_weight and edge.relation == relation.name:
            table = replace(rows.table, cells=pa.table({edge.positive.column: rows.weight}))
            return replace(rows, negative=edge.positive.negatives(table, Spelling(), []))
    return rows


def _restated(description: Description, builder: GraphBuilder) -> Iterator[tuple[Relation, tuple[pa.Array, bool]]]:
    """A node's row holds all of its links in a column such as a film's genres, so a new row replaces them."""
    assert builder.added_to is not None
    entries = Counter(edge.relation for edge in description.edges)
    for edge in description.edges:
        for reverse, end in zip((False, True), edge.ends or (), strict=False):
            node = description.nodes.get(end.types[0]) if len(end.types) == 1 else None
            if not node or (node.table.identity, node.id) != (edge.table.identity, end.column) or end.lookup:
                continue
            # A table of links may lend its ids to a type. Its rows are then not the node's one row.
            is_list = edge.is_column or any(each.separator for each in edge.ends or ())
            if is_list and edge.table.source is not None and entries[edge.relation] == 1:
                for relation, links in builder.added_to.links.items():
                    listed = builder.nodes.get(relation.ends(reverse)[0])
                    if listed and relation.name == edge.relation and links.directed and links.time is None:
                        yield relation, (listed.ids, reverse)


def _lookalikes(node_type: str, old: Nodes, now: Nodes) -> Iterator[str]:
    """A spreadsheet can turn every id into a new one, as from 007 to 7."""
    if len(new := now.ids[len(old) :]):
        suspect = new[int(rows_as_seen(old, new, np.full(len(new), -1)).argmax())].as_py()
        if hint := near_miss(old, suspect):
            yield f"Added the {node_type} {shown(suspect)} as a new node. {hint}"


def _events(source: Ints, target: Ints, rows: EdgeRows) -> Events:
    parts = np.full(len(rows), Part.TRAIN) if rows.split is None else rows.split
    return Events.sorted(source, target, rows.weight, rows.time, rows.negative, parts)
