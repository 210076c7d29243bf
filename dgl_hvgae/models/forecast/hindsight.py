"""Node attributes that summarise a relation's rows after a cut-off, such as a product's last sale.

An honest attribute may well predict the future, so correlation with it proves nothing. A summary gives itself away
otherwise: it is a monotone function of some summary of all the node's rows, and of none of its earlier rows.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import scipy.sparse as sp
from scipy.optimize import isotonic_regression
from scipy.special import fdtr

from dgl_hvgae.graph.arrays import Features, Floats, Ints, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation, relation_labels
from dgl_hvgae.models.forecast.later_attributes import LaterAttribute, table_columns
from dgl_hvgae.models.forecast.summaries import Kind, NodeRows
from dgl_hvgae.scoring.product import dense

MOST_NODES, MOST_FEATURES, MOST_PRICES = 5000, 30, 4
FEWEST_MISPLACED = 5  # by the earlier rows; fewer may be chance
MOST_UNEXPLAINED = 0.2  # of the variance of an attribute's ranks
# Of the error that an honest attribute would leave. Money follows quantities only loosely.
REMAINDER, AMOUNT_REMAINDER = 0.3, 0.6
OVERALL_REMAINDER = 0.8  # of the past's error, where the nodes with no later row count too
SIGNIFICANCE = 1e-3
MOST_ROWS, FEWEST_NODES = 1_000_000, 50  # the sample of nodes ends at this many rows, unless it would be so small
IDLE_SHARES = (1 / 2, 1 / 4, 1 / 8, 1 / 16)  # of the nodes, tried as those whose last row has come


def later_attributes_of_ends(
    data: Dataset, target: Relation, cutoff: float, until: float = np.inf
) -> list[LaterAttribute]:
    """The later attributes of the two ends of `target`, by the rows of any dated relation. A column is named once."""
    found: dict[tuple[str, str], LaterAttribute] = {}
    for relation in data.links:
        for each in find_later_attributes(data, relation, cutoff, until, target.ends()):
            found.setdefault(each.key, each)
    return list(found.values())


def find_later_attributes(
    data: Dataset, relation: Relation, cutoff: float, until: float = np.inf, node_types: Collection[str] = ()
) -> list[LaterAttribute]:
    """The attributes of the relation's ends that were computed from its rows dated `cutoff` or later.

    `data` must still hold those rows. A column is named once, and an undated relation gives nothing.
    No row after `until` is read. `node_types` are those to look at, by default both.
    """
    links = data.links[relation]
    described = {name for name in node_types or relation.ends() if data.nodes[name].features is not None}
    if links.time is None or described.isdisjoint(relation.ends()):
        return []
    events, label = links.rows(), relation_labels(data.links)[relation]
    assert events.time is not None
    found: dict[tuple[str, str], LaterAttribute] = {}
    past_ends = [end[events.time < cutoff] for end in (events.source, events.target)]
    events = events if events.time.max(initial=until) <= until else events.select(events.time <= until)
    for ends in [(False,), (True,)] * links.directed + [(False, True)] * relation.within_type:
        node_type, other_type = relation.ends(ends[0])
        nodes = data.nodes[node_type]
        if nodes.features is None or node_type not in described:
            continue
        # A node with no past is left out: its launch date or its price would look like news of the future.
        with_past = np.flatnonzero(np.bincount(np.concatenate([past_ends[end] for end in ends])))
        audited = seeded(0, "hindsight").permutation(with_past)[:MOST_NODES]
        counts = sum(
            np.bincount(events.target if end else events.source, minlength=len(nodes))[audited] for end in ends
        )
        audited = np.sort(audited[: max(np.count_nonzero(np.cumsum(counts) <= MOST_ROWS), FEWEST_NODES)])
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
            summaries = (self._summary(seen[nodes], nodes, self.whole_levels) for seen, nodes in readings)
            if summary := next(filter(None, summaries), None) or self._last_time_of_idle(values):
                yield int(feature), summary

    def _last_time_of_idle(self, values: Floats) -> str | None:
        """A last time taken after these rows end fits them only at one extreme: the nodes that never came back."""
        present = np.flatnonzero(values)
        order = present[np.argsort(values[present], kind="stable")]
        extremes = (way[: int(share * len(order))] for share in IDLE_SHARES for way in (order, order[::-1]))
        return next(filter(None, (self._summary(values[nodes], nodes, ["last time"]) for nodes in extremes)), None)

    def _summary(self, values: Floats, nodes: Ints, names: Collection[str]) -> str | None:
        """The whole table's summary, among `names`, that explains these nodes' `values` far better than their past."""
        share, ranks = self.past_share[nodes], _ranks(values)
        is_active, steps = share < 1, np.diff(np.unique(ranks))
        if not len(steps) or np.count_nonzero(is_active) < FEWEST_MISPLACED:
            return None
        errors = {name: _monotone_errors(self.whole_levels[name][nodes], ranks) for name in names}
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


def _prices(nodes: Nodes) -> dict[str, Floats]:
    """The first columns of numbers, any of which may be a price, back in the user's units."""
    numbers = [(start, column) for start, column in table_columns(nodes) if column["kind"] == "number"]
    return {
        column["column"]: state["centre"] + state["scale"] * np.sinh(dense(features[:, [start]]).ravel(), dtype=float)
        for start, column in numbers[:MOST_PRICES]
        if (features := nodes.features) is not None and (state := column["state"])
    }


def _column_name(nodes: Nodes, feature: int) -> str:
    if names := [column["column"] for start, column in table_columns(nodes) if start <= feature]:
        return names[-1]
    listed = (nodes.encoding or {}).get("feature_names")
    return listed[feature] if listed else f"feature {feature}"
