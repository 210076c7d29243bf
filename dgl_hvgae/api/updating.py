"""A run's graph after rows were added and removed, and the account of it."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from dgl_hvgae.api.loading import load_dataset
from dgl_hvgae.api.newer import in_trained_form
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints, Mask, pair_keys
from dgl_hvgae.graph.changes import among_nodes, extended, rows_held, without_pairs
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.events import Events
from dgl_hvgae.graph.lookalikes import same_numbers
from dgl_hvgae.graph.schema import Relation, relation_labels
from dgl_hvgae.readers.attributes.encoding import without_words_of
from dgl_hvgae.readers.table import counted
from dgl_hvgae.readers.updates.additions import Additions, AdditionsReader, is_tables
from dgl_hvgae.readers.updates.removals import Removals
from dgl_hvgae.storage.folder import is_stored

CHECKSUMS_KEPT = 400  # a year of daily updates
WHOLE_TABLE, FEWEST_LINKS = 0.9, 20  # undated rows that name this share of the links, and so many, are no additions
AGAIN = "Give only the rows that are new. If these are new, add --again (again=True in Python)."


@dataclass
class Changes:
    """What one update did. Its `notes` and `warnings` may name nodes, so no run stores them."""

    rows: int = 0
    new_links: int = 0
    new_nodes: int = 0
    changed_nodes: int = 0  # that the run had, and that a table of nodes lists again
    removed_links: int = 0
    removed_nodes: int = 0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        done = []
        if self.rows or self.new_nodes:
            new = f"{counted(self.new_links, 'new link')} and {counted(self.new_nodes, 'new node')}"
            done.append(f"Added {counted(self.rows, 'row')}, with {new}.")
        if self.changed_nodes:
            done.append(f"Took the new description of {counted(self.changed_nodes, 'node')}.")
        if self.removed_links or self.removed_nodes:
            done.append(f"Removed {counted(self.removed_nodes, 'node')} and {counted(self.removed_links, 'link')}.")
        return " ".join(done) or "Nothing changed."


class GraphUpdate(NamedTuple):
    data: Dataset  # unsplit
    earlier_rows: dict[str, Ints]  # each node's row before the update, or -1
    changes: Changes
    checksums: list[str]  # of the undated rows that this update and earlier ones added
    changed_links: dict[Relation, int]  # that came or went


def updated_graph(data: Dataset, new_rows: Any, remove: Any, checksums: Sequence[str], again: bool) -> GraphUpdate:
    """Removals come last, so that a node which is also among the `new_rows` is gone all the same."""
    if new_rows is None and remove is None:
        raise InputError("There is nothing to update. Give new rows, or something to remove.")
    reader = _read(data, _several(new_rows))
    added = reader.additions()
    if not again:
        _refuse_respelled(data, added)
    changes = Changes(notes=list(dict.fromkeys(reader.notes)), warnings=reader.warnings)
    grown = _without_restated(replace(data, nodes={**data.nodes, **added.nodes}), added)
    checksums = [*checksums, *_check_repeats(grown, added, checksums, again, changes)]
    grown = extended(grown, {}, added.rows)
    new_links = _count_additions(data, grown, added, changes)
    removals = Removals(replace(grown, split=data.split), _several(remove))
    changes.warnings += removals.warnings
    result, kept = _without(grown, removals)
    changes.removed_links += _size(grown) - _size(result)
    if not _size(result):
        raise InputError("That would remove every link. Keep some.")
    changes.removed_nodes = sum(int(np.count_nonzero(~is_kept)) for is_kept in kept.values())
    earlier_rows = {}
    for name, is_kept in kept.items():
        rows = np.flatnonzero(is_kept)
        earlier_rows[name] = np.where(rows < len(data.nodes[name]), rows, -1)
    # The findings about the new rows are kept. A description that came with them is kept only by a run with none.
    reading = {**reader.builder.reading, **(data.reading or {}), "found": reader.builder.reading.get("found", {})}
    result = replace(result, notes=(), reading=reading)
    changed = {key: 2 * new_links[key] + len(old) - len(result.links[key]) for key, old in data.links.items()}
    return GraphUpdate(result, earlier_rows, changes, list(dict.fromkeys(checksums))[-CHECKSUMS_KEPT:], changed)


def _several(sources: Any) -> list[Any]:
    return [] if sources is None else list(sources) if isinstance(sources, list | tuple) else [sources]


def _read(data: Dataset, sources: list[Any]) -> AdditionsReader:
    reader, tables = AdditionsReader(data), []
    for source in sources:
        if is_tables(source) and not (isinstance(source, str | os.PathLike) and is_stored(source)):
            tables.append(source)
        else:
            reader.add_graph(in_trained_form(load_dataset(source, like=data), data))
    reader.add_tables(tables)
    return reader


def _refuse_respelled(data: Dataset, added: Additions) -> None:
    """A spreadsheet drops the zeros of 007, and pandas writes 7.0 once a cell is blank. Each would split a node."""
    for name, nodes in added.nodes.items():
        old, new = data.nodes[name], nodes.ids[len(data.nodes[name]) :]
        if len(found := np.flatnonzero((rows := same_numbers(old, new)) >= 0)):
            raise InputError(
                f"The new rows have the {name} {new[found[0]].as_py()!r}, and the run has "
                f"{old.ids[rows[found[0]]].as_py()!r}. Ids are compared as text, so write them as in training. "
                "If these are different nodes, add --again (again=True in Python)."
            )


def _without_restated(data: Dataset, added: Additions) -> Dataset:
    kept = {
        relation: ~np.isin(data.links[relation].ends()[reverse], nodes)
        for relation, (nodes, reverse) in added.restated.items()
    }
    return data.keeping(kept)


def _check_repeats(
    data: Dataset, added: Additions, checksums: Sequence[str], again: bool, changes: Changes
) -> Iterator[str]:
    """Refuse rows that were added before, whose weights and counts would double. Yields the undated rows' checksums.

    A dated row is known by its pair, time and weight. Undated rows leave no trace but their sum.
    """
    labels = relation_labels(data.links)
    for relation, rows in added.rows.items():
        links, label = data.links[relation], labels[relation]
        if links.time is not None and not again and (held := int(rows_held(links, rows).sum())):
            problem = f"The run already has {held:,} of the {counted(len(rows), 'new row')} of '{label}'"
            if 2 * held > len(rows):
                raise InputError(f"{problem}, with the same times, so they would count twice. {AGAIN}")
            changes.warnings.append(f"{problem}, with the same times. They now count twice.")
        elif links.time is None and links.weight is not None and relation not in added.restated:
            checksum = _checksum(data, relation, rows)
            if not again and checksum in checksums:
                raise InputError(
                    f"An earlier update added these very rows of '{label}', whose weights would count twice. {AGAIN}"
                )
            named = np.count_nonzero(np.unique(links.find(rows.source, rows.target)) >= 0)
            if not again and named >= max(WHOLE_TABLE * len(links), FEWEST_LINKS):
                raise InputError(
                    f"The new rows repeat {named:,} of the run's {len(links):,} links of '{label}', so they look like "
                    f"the whole table, whose weights would count twice. {AGAIN}"
                )
            yield checksum


def _checksum(data: Dataset, relation: Relation, rows: Events) -> str:
    """By ids, because a removal renumbers the nodes. It leaves them in their order."""
    digest = hashlib.sha256(f"{relation}".encode() + np.asarray(rows.weight).tobytes())
    for name, end in zip(relation.ends(), (rows.source, rows.target), strict=True):
        digest.update("\0".join(data.nodes[name].ids.take(end).to_pylist()).encode())
    return digest.hexdigest()[:16]


def _count_additions(before: Dataset, after: Dataset, added: Additions, changes: Changes) -> dict[Relation, int]:
    """Fills in `changes`, and returns each relation's number of new links."""
    new_links = dict.fromkeys(before.links, 0)
    changes.rows = sum(map(len, added.rows.values()))
    changes.new_nodes = sum(len(nodes) - len(before.nodes[name]) for name, nodes in added.nodes.items())
    changes.changed_nodes = sum(int(np.sum(rows < len(before.nodes[name]))) for name, rows in added.described.items())
    for relation, rows in added.rows.items():
        old, new = before.links[relation], after.links[relation]
        firsts = np.unique(pair_keys(rows.source, rows.target, unordered=not old.directed), return_index=True)[1]
        pairs = rows.source[firsts], rows.target[firsts]
        new_links[relation] = int(np.sum((old.find(*pairs) < 0) & (new.find(*pairs) >= 0)))
    changes.new_links = sum(new_links.values())
    changes.removed_links = _size(before) + changes.new_links - _size(after)  # by a return, a dislike or a new row
    return new_links


def _size(data: Dataset) -> int:
    return sum(map(len, data.links.values()))


def _without(data: Dataset, removals: Removals) -> tuple[Dataset, Mapping[str, Mask]]:
    """The graph after the removals, and which nodes it has kept."""
    links, nodes = dict(data.links), dict(data.nodes)
    for relation, pairs in removals.pairs.items():
        links[relation] = without_pairs(links[relation], *np.concatenate(pairs, axis=1))
    kept = {name: np.ones(len(each), bool) for name, each in nodes.items()}
    for name, rows in removals.nodes.items():
        kept[name][np.concatenate(rows)] = False
        if len(kept[name]) and not kept[name].any():
            raise InputError(f"That would remove every node of the type {name!r}. Keep at least one.")
        nodes[name] = replace(nodes[name], encoding=without_words_of(nodes[name], ~kept[name]))
    return among_nodes(replace(data, nodes=nodes, links=links), kept), kept
