"""How a pair's columns are read from a block's tables. A run stores a measure's name and its arguments."""

from collections.abc import Callable, Mapping

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.forecast.past import Past

Columns = Mapping[str, Floats]


def looked_up(past: Past, source: Ints, target: Ints, columns: Columns) -> Columns:
    """`columns` have a value for each pair that has had an event."""
    return past.events_of(past.relation).looked_up(columns, source, target)


def known_negative(past: Past, source: Ints, target: Ints) -> Columns:
    negatives = past.data.links[past.relation].negatives
    return {"known negative": np.zeros(len(source), bool) if negatives is None else negatives.find(source, target) >= 0}


def linked(
    past: Past, source: Ints, target: Ints, name: str, relation: Relation, reverse: bool, columns: Columns
) -> Columns:
    """Whether another relation links the pair, and any `columns` of the pairs that have had an event in it."""
    relation, pair = Relation(*relation), (target, source) if reverse else (source, target)
    found = past.events_of(relation).looked_up(columns, *pair) if columns else {}
    return {name: past.data.links[relation].find(*pair) >= 0, **found}


def products(past: Past, source: Ints, target: Ints, ends: Mapping[str, tuple[Floats, Floats]]) -> Columns:
    return {name: of_source[source] * of_target[target] for name, (of_source, of_target) in ends.items()}


def gaps(past: Past, source: Ints, target: Ints, ends: Mapping[str, tuple[Floats, Floats]]) -> Columns:
    return {name: np.abs(of_source[source] - of_target[target]) for name, (of_source, of_target) in ends.items()}


def exposure(
    past: Past,
    source: Ints,
    target: Ints,
    activities: list[Floats],
    totals: list[Floats],
    share: Floats,
    share_now: Floats,
) -> Columns:
    """The `activities` are sources by bands of age, plain and decayed. The `share` of demand is targets by bands."""
    then, now = share[target], share_now[target]
    expected = [np.einsum("ij,ij->i", counts[source], then) for counts in activities]
    falls = [np.log((each + 1e-5) / (total[source] * now + 1e-5)) for each, total in zip(expected, totals, strict=True)]
    return {
        "occasions expected so far": np.log(expected[0] + 0.01),
        "demand at its visits beside now": falls[0],
        "demand at its latest visits beside now": falls[1],
    }


MEASURES: dict[str, Callable[..., Columns]] = {
    each.__name__: each for each in (looked_up, known_negative, linked, products, gaps, exposure)
}
