"""What has happened by a moment: the events of a relation, and the nodes that have appeared."""

from dataclasses import replace

import numpy as np

from dgl_hvgae.graph.arrays import Floats, pair_keys
from dgl_hvgae.graph.candidates import is_loop
from dgl_hvgae.graph.changes import among_nodes
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.events import Events
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation


def until(data: Dataset, moment: float) -> Dataset:
    """The same nodes, with the rows dated `moment` or earlier."""
    after = float(np.nextafter(moment, np.inf))
    links = {name: each if each.last_time() < after else each.before(after) for name, each in data.links.items()}
    return replace(data, links=links, split=None)


def positive_events(links: Links, relation: Relation) -> Events:
    """The rows that say that something happened: no return, known negative or loop. Undirected ones go both ways."""
    rows = links.rows()
    assert rows.time is not None
    is_kept = ~is_loop(relation, rows.source, rows.target)
    if rows.weight is not None:
        is_kept &= rows.weight > 0
    if rows.negative is not None:
        is_kept &= ~rows.negative
    rows = Events(rows.source, rows.target, rows.weight, rows.time)
    rows = rows if is_kept.all() else rows.select(is_kept)
    if links.directed:
        return rows
    turned = replace(rows, source=rows.target, target=rows.source).columns()
    both = Events(**{name: np.append(column, turned[name]) for name, column in rows.columns().items()})
    assert both.time is not None
    return both.select(np.lexsort((both.time, pair_keys(both.source, both.target))))


def arrival_times(data: Dataset) -> dict[str, Floats]:
    """The time of each node's first dated row, or infinity. A type with no dated relation has always been there."""
    dated = {relation: links for relation, links in data.links.items() if links.time is not None}
    types = {node_type for relation in dated for node_type in relation.ends()}
    arrivals = {name: np.full(len(nodes), np.inf if name in types else -np.inf) for name, nodes in data.nodes.items()}
    for relation, links in dated.items():
        for pairs in (links, links.known_negatives()):
            assert pairs.time is not None
            for node_type, rows in zip(relation.ends(), pairs.ends(), strict=True):
                np.minimum.at(arrivals[node_type], rows, pairs.time)
    return arrivals


def known_by(data: Dataset, moment: float) -> Dataset:
    """The graph as it could have been written down at `moment`: no later row, and no node that had yet to appear."""
    data = until(data, moment)
    return among_nodes(data, {name: times <= moment for name, times in arrival_times(data).items()})
