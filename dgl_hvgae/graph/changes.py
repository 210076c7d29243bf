"""A dataset with more or fewer nodes and rows. What is already in order is copied, and never sorted again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Features, Floats, Ints, Mask, find_sorted, key_pairs, pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.events import Events
from dgl_hvgae.graph.links import Links, Part, merge_links
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation

Columns = dict[str, Any]


def extended(data: Dataset, nodes: Mapping[str, Nodes], rows: Mapping[Relation, Events]) -> Dataset:
    """`data`, unsplit, `with_nodes` of each type and `with_rows` of each relation.

    The nodes of `data` keep their rows, and new ones follow in the order given. `rows` are numbered in that way.
    """
    return replace(
        data,
        nodes={**data.nodes, **{name: with_nodes(data.nodes[name], added) for name, added in nodes.items()}},
        links={**data.links, **{relation: with_rows(data.links[relation], added) for relation, added in rows.items()}},
        split=None,
    )


def with_nodes(nodes: Nodes, added: Nodes) -> Nodes:
    """`nodes`, followed by the ids of `added` that it lacks.

    Each name of `added` replaces the old one. So does each row of its features, if it has any; otherwise a new node's
    features are 0. A type with no features stays without them.
    """
    rows = nodes.rows(added.ids).copy()
    is_new = rows < 0
    rows[is_new] = len(nodes) + np.arange(is_new.sum())
    ids = pa.concat_arrays([nodes.ids, added.ids.filter(is_new).cast(nodes.ids.type)])
    names, features = nodes.names, nodes.features
    if names is not None or added.names is not None:
        old, new = (pa.nulls(len(each), pa.string()) if each.names is None else each.names for each in (nodes, added))
        is_set = is_new | new.is_valid().to_numpy(zero_copy_only=False)
        origins = _origins(len(ids), len(nodes), rows[is_set])
        names = pa.concat_arrays([old, new.filter(is_set).cast(old.type)]).take(origins)
    if features is not None and added.features is not None:
        features = _with_feature_rows(features, len(ids), rows, added.features)
    elif features is not None and is_new.any():
        zeros = sp.csr_matrix((is_new.sum(), features.shape[1]), dtype=np.float32)
        features = _with_feature_rows(features, len(ids), rows[is_new], zeros)
    return replace(nodes, ids=ids, names=names, features=features)


def _origins(count: int, old_count: int, rows: Ints) -> Ints:
    """Where each of `count` rows comes from, when the values for `rows` are stacked under the old ones."""
    origins = np.arange(count)
    origins[rows] = old_count + np.arange(len(rows))
    return origins


def _with_feature_rows(features: Features, count: int, rows: Ints, values: Features) -> Features:
    if isinstance(features, sp.csr_matrix):
        return sp.vstack([features, sp.csr_matrix(values)], "csr")[_origins(count, features.shape[0], rows)]
    result = np.pad(features, ((0, count - len(features)), (0, 0)))
    result[rows] = values.toarray() if isinstance(values, sp.csr_matrix) else values
    return result


def with_rows(links: Links, added: Events) -> Links:
    """The relation as `merge_links` gives it from its own rows and the `added` ones, which may be in any order.

    Its direction and its columns stand. Where `added` lacks a column, a row has the weight 1, the relation's last time
    and the side of training. Only the pairs that `added` names are merged again.
    """
    if not len(added):
        return links
    pairs = np.unique(pair_keys(added.source, added.target, unordered=not links.directed))
    earlier, negatives = _rows_of_pairs(links, pairs), links.known_negatives()
    if not links.directed and links.time is None:
        earlier = _turned_like(earlier, added)
    rows = Events.sorted(**_joined(earlier.columns(), _in_columns_of(links, added)))
    merged = merge_links(**rows.columns(), within_type=True, directed=links.directed)
    negatives = replace(negatives, **_spliced(negatives, pairs, merged.known_negatives()), reflexive=None)
    events = None
    if links.events is not None or merged.events is not None:
        events = Events(**_spliced(links.rows(), _from_either_end(links, pairs), rows))
    return replace(
        links, **_spliced(links, pairs, merged), negatives=negatives if len(negatives) else None, events=events
    )


def rows_held(links: Links, rows: Events) -> Mask:
    """(rows,) whether a dated relation has a row with the same pair, time and weight, or the same dislike."""
    keys = pair_keys(rows.source, rows.target, unordered=not links.directed)
    held = _rows_of_pairs(links, np.unique(keys))
    is_known = np.isin(keys, pair_keys(held.source, held.target, unordered=not links.directed))
    is_known[is_known] = np.isin(_signatures(rows.select(is_known), links), _signatures(held, links))
    return is_known


def _signatures(rows: Events, links: Links) -> Ints:
    """Each row as one value. Its weight counts as far as a link stores it."""
    weight = np.ones(len(rows)) if links.weight is None or rows.weight is None else rows.weight.astype(np.float32)
    amount = np.where(_column(rows.columns(), "negative"), 0.0, weight).astype(np.float64)
    columns = (
        pair_keys(rows.source, rows.target, not links.directed),
        np.asarray(rows.time).view(np.int64),
        amount.view(np.int64),
    )
    return np.column_stack(columns).view("V24").ravel()


def _in_columns_of(links: Links, added: Events) -> Columns:
    columns = added.columns()
    for name in ("weight", "time", "given_part"):
        if getattr(links, name) is None:
            columns.pop(name, None)
        elif name not in columns:
            default = links.last_time() if name == "time" else 1.0 if name == "weight" else Part.TRAIN
            columns[name] = np.full(len(added), default)
    return columns


def _turned_like(earlier: Events, added: Events) -> Events:
    """An undirected link with no time has lost the direction of its rows. It takes those of the `added` rows."""
    keys = np.sort(pair_keys(added.source, added.target))
    turned = replace(earlier, source=earlier.target, target=earlier.source)
    forth, back = (find_sorted(keys, pair_keys(each.source, each.target)) >= 0 for each in (earlier, turned))
    back &= earlier.source != earlier.target
    return Events(**_joined(earlier.select(forth).columns(), turned.select(back).columns()))


def _joined(first: Columns, second: Columns) -> Columns:
    return {name: np.concatenate([_column(first, name), _column(second, name)]) for name in first | second}


def _column(columns: Columns, name: str) -> Floats:
    """Only `negative` can be missing, where no row is marked."""
    return columns[name] if name in columns else np.zeros(len(columns["source"]), bool)


def _rows_of_pairs(links: Links, pairs: Ints) -> Events:
    if links.events is not None:
        return links.events.select(_positions(links.events, _from_either_end(links, pairs)))
    linked, negatives = (each.select(_positions(each, pairs)) for each in (links, links.known_negatives()))
    return replace(linked, negatives=negatives).rows()


def _from_either_end(links: Links, pairs: Ints) -> Ints:
    """The keys that the events of these pairs can have."""
    return pairs if links.directed else np.union1d(pairs, pair_keys(*key_pairs(pairs)[::-1]))


def _positions(table: Links | Events, keys: Ints) -> Ints:
    """Of the entries that have one of the ascending `keys`, in a table that is sorted by pair."""
    return _ranges(pair_keys(table.source, table.target), keys)


def _ranges(sorted_keys: Ints, keys: Ints) -> Ints:
    stops = np.searchsorted(sorted_keys, keys, "right")
    counts = stops - np.searchsorted(sorted_keys, keys)
    return np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)


def _spliced(table: Links | Events, keys: Ints, new: Links | Events) -> Columns:
    """The table's columns, with the entries of `new` in place of those that have one of the `keys`."""
    old_keys, old_columns, new_columns = pair_keys(table.source, table.target), table.columns(), new.columns()
    replaced, places = _ranges(old_keys, keys), np.searchsorted(old_keys, pair_keys(new.source, new.target))
    places += np.arange(len(new)) - np.searchsorted(replaced, places)
    is_kept, is_old = np.ones(len(table), bool), np.ones(len(table) - len(replaced) + len(new), bool)
    is_kept[replaced] = is_old[places] = False
    result = {}
    for name in old_columns | new_columns:
        old = _column(old_columns, name)
        column = result[name] = np.empty(len(is_old), old.dtype)
        column[is_old], column[places] = old[is_kept] if len(replaced) else old, _column(new_columns, name)
    return result


def without_pairs(links: Links, source: Ints, target: Ints) -> Links:
    """The relation as if no row had named one of these pairs, as a link or as a known negative."""
    masks = []
    for pairs in (links, links.known_negatives()):
        masks.append(np.ones(len(pairs), bool))
        found = pairs.find(source, target)
        masks[-1][found[found >= 0]] = False
    return replace(links.keeping(*masks), reflexive=links.reflexive)


def among_nodes(data: Dataset, kept: Mapping[str, Mask]) -> Dataset:
    """`data`, unsplit, with only the masked nodes of each type, and the links and rows among them."""
    shrunk = {name for name, is_kept in kept.items() if not is_kept.all()}
    nodes = {name: _some_nodes(nodes, kept[name]) if name in shrunk else nodes for name, nodes in data.nodes.items()}
    links = {
        relation: _among(links, *(kept[name] for name in relation.ends())) if shrunk & {*relation.ends()} else links
        for relation, links in data.links.items()
    }
    return replace(data, nodes=nodes, links=links, split=None)


def _some_nodes(nodes: Nodes, is_kept: Mask) -> Nodes:
    rows = np.flatnonzero(is_kept)
    names = None if nodes.names is None else nodes.names.take(rows)
    features = None if nodes.features is None else nodes.features[rows]
    return replace(nodes, ids=nodes.ids.take(rows), names=names, features=features)


def _among(links: Links, sources: Mask, targets: Mask) -> Links:
    numbers = [np.cumsum(is_kept, dtype=np.int32) - 1 for is_kept in (sources, targets)]

    def renumbered(table: Links | Events) -> Columns:
        kept = table.select(sources[table.source] & targets[table.target])
        return kept.columns() | {"source": numbers[0][kept.source], "target": numbers[1][kept.target]}

    negatives = None if links.negatives is None else _among(links.negatives, sources, targets)
    events = None if links.events is None else Events(**renumbered(links.events))
    return replace(links, **renumbered(links), negatives=negatives, events=events, reflexive=links.is_reflexive)
