"""Node attributes that summarise a relation's rows after a cut-off, such as a product's last sale.

An honest attribute may well predict the future, so correlation with it proves nothing. A summary gives itself away
otherwise: it is a monotone function of some summary of all the node's rows, and of none of its earlier rows.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import isotonic_regression
from scipy.special import fdtr

from dgl_hvgae.evaluation.audit.summaries import Kind, NodeRows
from dgl_hvgae.graph.arrays import Features, Floats, Ints, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation, relation_labels
from dgl_hvgae.scoring.product import dense

MOST_NODES, MOST_FEATURES, MOST_PRICES = 5000, 30, 4
FEWEST_MISPLACED = 5  # by the earlier rows; fewer may be chance
MOST_UNEXPLAINED = 0.2  # of the variance of an attribute's ranks
# Of the error that an honest attribute would leave. Money follows quantities only loosely.
REMAINDER, AMOUNT_REMAINDER = 0.3, 0.6
OVERALL_REMAINDER = 0.8  # of the past's error, where the nodes with no later row count too
SIGNIFICANCE = 1e-3


@dataclass(frozen=True)
class LaterAttribute:
    """A `column` of a node table that follows a `summary` of all rows of `relation`, the later ones included."""

    node_type: str
    column: str
    feature: int  # the column of `Nodes.features` that showed it
    relation: str
    summary: str

    @property
    def message(self) -> str:
        return (
            f"The attribute {self.column!r} of '{self.node_type}' follows its {self.summary} in '{self.relation}', "
            "rows after the cut-off included. If it can only be known later, the figures are too high: leave it out."
        )


def find_later_attributes(data: Dataset, relation: Relation, cutoff: float) -> list[LaterAttribute]:
    """The attributes of the relation's ends that were computed from its rows dated `cutoff` or later.

    `data` must still hold those rows. A column is named once, and an undated relation gives nothing.
    """
    links = data.links[relation]
    if links.time is None or all(data.nodes[name].features is None for name in relation.ends()):
        return []
    events, label = links.rows(), relation_labels(data.links)[relation]
    assert events.time is not None
    found: dict[tuple[str, str], LaterAttribute] = {}
    past_ends = [end[events.time < cutoff] for end in (events.source, events.target)]
    for ends in [(False,), (True,)] * links.directed + [(False, True)] * relation.within_type:
        node_type, other_type = relation.ends(ends[0])
        nodes = data.nodes[node_type]
        if nodes.features is None:
            continue
        # A node with no past is left out: its launch date or its price would look like news of the future.
        with_past = np.flatnonzero(np.bincount(np.concatenate([past_ends[end] for end in ends])))
        audited = np.sort(seeded(0, "hindsight").permutation(with_past)[:MOST_NODES])
        rows = NodeRows.of(events, audited, ends)
        if not np.any(rows.time >= cutoff):
            continue
        prices = {name: price[audited] for name, price in _prices(nodes).items()}
        history = _History(rows, cutoff, prices, _prices(data.nodes[other_type]))
        for feature, summary in history.followed_by(nodes.features[audited]):
            column = _column_name(nodes, feature)
            found.setdefault((node_type, column), LaterAttribute(node_type, column, feature, label, summary))
    return list(found.values())


class _History:
    """The summaries of N nodes' rows: of the `whole` table, and of the `past` alone."""

    def __init__(self, rows: NodeRows, cutoff: float, *prices: Mapping[str, Floats]) -> None:
        earlier = rows.select(rows.time < cutoff)
        unpriced = earlier.summaries()
        self.unpriced = list(unpriced)
        whole, self.past = rows.summaries() | rows.takings(*prices), unpriced | earlier.takings(*prices)
        self.whole_levels, self.past_levels = (
            {name: _levels(summary.values) for name, summary in each.items()} for each in (whole, self.past)
        )
        self.has_weights = bool(np.ptp(rows.weight))
        self.age = cutoff - unpriced["first time"].values
        self.past_share = np.bincount(earlier.node) / np.bincount(rows.node)

    def followed_by(self, features: Features) -> Iterator[tuple[int, str]]:
        """Each feature that follows a summary of the whole table, with that summary's name."""
        for feature in _most_correlated(features, np.array(list(map(_ranks, self.whole_levels.values())))):
            values = dense(features[:, [feature]]).ravel()
            # 0 is a flag's "no", but a number's "missing", so both readings are tried.
            readings = (values != 0, np.arange(len(values))), (values, np.flatnonzero(values))
            if summary := next(filter(None, (self._summary(seen[nodes], nodes) for seen, nodes in readings)), None):
                yield int(feature), summary

    def _summary(self, values: Floats, nodes: Ints) -> str | None:
        """The whole table's summary that explains the `values` of these `nodes` far better than their past does."""
        share, ranks = self.past_share[nodes], _ranks(values)
        is_active, steps = share < 1, np.diff(np.unique(ranks))
        if not len(steps) or np.count_nonzero(is_active) < FEWEST_MISPLACED:
            return None
        errors = {name: _monotone_errors(levels[nodes], ranks) for name, levels in self.whole_levels.items()}
        close = [name for name in errors if errors[name].mean() <= MOST_UNEXPLAINED * ranks.var()]
        past = {name: _monotone_errors(levels[nodes], ranks) for name, levels in self.past_levels.items() if close}
        for name in sorted(close, key=lambda name: errors[name].sum()):
            # A price may itself be a later attribute, so takings count as past only against their own kind.
            before = min((past[other] for other in (*self.unpriced, name)), key=np.sum)
            if errors[name].sum() >= OVERALL_REMAINDER * before.sum():
                continue
            before, (kind, amounts) = before[is_active], self.past[name]
            if kind in (Kind.COUNT, Kind.AMOUNT):  # a young node's rate foretells the total that it will reach
                rates = _levels((amounts / self.age)[nodes[is_active]])
                before = min(before, _monotone_errors(rates, ranks[is_active]), key=np.sum)
            if np.count_nonzero(before > (steps.min() / 2) ** 2) < FEWEST_MISPLACED:
                continue
            # An honest attribute that sets a node's rate is also pinned down better by more rows, in proportion.
            remainder = errors[name][is_active].sum() / (before.sum() * share[is_active].mean())
            cases = before.sum() ** 2 / np.sum(before**2)
            most = AMOUNT_REMAINDER if kind is Kind.AMOUNT and self.has_weights and len(steps) > 1 else REMAINDER
            if remainder < most and fdtr(cases, cases, remainder) < SIGNIFICANCE:
                return name
        return None


def _ranks(values: Floats) -> Floats:
    """Ranks from 0, where equal values share their mean rank."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts + 1) / 2)[codes]


def _levels(values: Floats) -> Ints:
    """Each value's position among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def _monotone_errors(levels: Ints, values: Floats) -> Floats:
    """The squared errors of the best rising or falling function from `levels` to `values`."""
    codes = (np.cumsum(np.bincount(levels) > 0) - 1)[levels]
    counts = np.bincount(codes)
    means = np.bincount(codes, values) / counts
    fits = (isotonic_regression(means, weights=counts, increasing=rises).x for rises in (True, False))
    return min(((values - fit[codes]) ** 2 for fit in fits), key=np.sum)


def _most_correlated(features: Features, summaries: Floats) -> Ints:
    """The features that are worth a closer look, so that a vocabulary of thousands costs one product."""
    matrix = sp.csr_matrix(features, dtype=np.float64)
    mean, mean_square = (np.ravel(each.mean(axis=0)) for each in (matrix, matrix.power(2)))
    covariances = matrix.T @ (summaries.T - summaries.mean(axis=1))
    strength = np.abs(covariances).max(axis=1) / np.sqrt(np.maximum(mean_square - mean**2, 1e-12))
    return np.sort(np.argsort(-strength, kind="stable")[:MOST_FEATURES])


def _table_columns(nodes: Nodes) -> Iterator[tuple[int, Mapping[str, Any]]]:
    """Each encoded column of the node table, after the position of its first feature."""
    start = 0
    for column in (nodes.encoding or {}).get("columns", ()):
        yield start, column
        start += column["width"]


def _prices(nodes: Nodes) -> dict[str, Floats]:
    """The first columns of numbers, any of which may be a price, back in the user's units."""
    numbers = [(start, column) for start, column in _table_columns(nodes) if column["kind"] == "number"]
    return {
        column["column"]: state["centre"] + state["scale"] * np.sinh(dense(features[:, [start]]).ravel(), dtype=float)
        for start, column in numbers[:MOST_PRICES]
        if (features := nodes.features) is not None and (state := column["state"])
    }


def _column_name(nodes: Nodes, feature: int) -> str:
    if names := [column["column"] for start, column in _table_columns(nodes) if start <= feature]:
        return names[-1]
    listed = (nodes.encoding or {}).get("feature_names")
    return listed[feature] if listed else f"feature {feature}"
