"""The attributes of the two ends: shared words, near twins, and numbers such as a price."""

from collections.abc import Iterator

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Mask
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.models.evidence.attributes import AttributeCoder
from dgl_hvgae.models.forecast.neighbours import similar_rows
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.signals import NodeSignal, PairSignal, ProductSignal, Signal, Via, damped, sums
from dgl_hvgae.models.forecast.tags import tag_signals
from dgl_hvgae.scoring.product import dense

REASON = "attributes"
MOST_STUDIED = 20_000  # nodes that the coder is fitted on
CODE_WIDTH, TWINS, MOST_NUMBERS = 32, 30, 8


def signals(past: Past) -> Iterator[Signal]:
    for end, node_type in enumerate(past.relation.ends()):
        nodes = past.data.nodes[node_type]
        if nodes.features is None or not nodes.features.shape[1]:
            continue
        seen = np.flatnonzero(past.seen[end])
        coder = AttributeCoder.fit(nodes.features[seen[:: -(-len(seen) // MOST_STUDIED)]])
        words, codes = coder.words(nodes.features), coder.code(nodes.features)[:, :CODE_WIDTH]
        yield from tag_signals(past, REASON, "words", end, words)
        numbers = _numbers(nodes, past.seen[end])
        yield NodeSignal(REASON, end, numbers)
        if end == SOURCE:
            favourites = (damped(past.profiles(1.0), 0.5).T @ codes).T
            yield ProductSignal.of(past, REASON, "sources with a like code", (codes, favourites))
            continue
        twins = similar_rows(words, power=4, count=TWINS, among=past.seen[TARGET]).T
        yield ProductSignal.of(past, REASON, "twins", (past.profiles(4.0), twins), via=Via(TARGET, "is like {name}"))
        yield ProductSignal.of(past, REASON, "twins, lately", (past.profiles(0.5), twins))
        yield ProductSignal.of(past, REASON, "targets with a like code", (past.profiles(4.0) @ codes, codes.T))
        yield from _beside_the_usual(past, numbers)


def _numbers(nodes: Nodes, is_seen: Mask) -> dict[str, Floats]:
    """The first attributes that are one feature wide, as quantiles among the nodes that have had an event."""
    assert nodes.features is not None
    widths = [column["width"] for column in (nodes.encoding or {}).get("columns", ())] or [1] * nodes.features.shape[1]
    found = {}
    for feature in (np.cumsum(widths) - 1)[np.equal(widths, 1)][:MOST_NUMBERS]:
        values = dense(nodes.features[:, [feature]]).ravel()
        found[f"feature {feature}"] = np.searchsorted(np.sort(values[is_seen]), values) / is_seen.sum()
    return found


def _beside_the_usual(past: Past, numbers: dict[str, Floats]) -> Iterator[Signal]:
    profiles = past.profiles(4.0)
    usual = {name: (profiles @ values + 0.05) / (sums(profiles, 1) + 0.1) for name, values in numbers.items()}
    yield NodeSignal(REASON, SOURCE, {f"its targets' {name}": values for name, values in usual.items()})
    yield PairSignal(REASON, "gaps", {"ends": {f"gap in {name}": (usual[name], numbers[name]) for name in numbers}})
