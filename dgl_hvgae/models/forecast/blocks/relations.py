"""The other relations of the two ends, and within one type the relation's own opposite direction."""

from collections.abc import Iterator

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.products import largest_entries
from dgl_hvgae.models.forecast.occasions import HALF_LIVES, SOURCE, TARGET, log_age
from dgl_hvgae.models.forecast.past import LONGEST_PROFILE, Past
from dgl_hvgae.models.forecast.signals import (
    NodeSignal,
    PairSignal,
    ProductSignal,
    Signal,
    damped,
    scaled,
    unit_length,
)
from dgl_hvgae.models.forecast.tags import tag_signals

MOST_RELATIONS = 12  # those between the two ends' types come first


def signals(past: Past) -> Iterator[Signal]:
    ends = past.relation.ends()
    touching = [relation for relation in past.data.links if {*relation.ends()} & {*ends}]
    touching.sort(key=lambda relation: (relation != past.relation, {*relation.ends()} != {*ends}))
    for relation in touching[:MOST_RELATIONS]:
        for reverse in (False, True) if past.data.links[relation].directed else (False,):
            if relation != past.relation or (reverse and relation.within_type):
                yield from _along(past, relation, reverse)


def _along(past: Past, relation: Relation, reverse: bool) -> Iterator[Signal]:
    """What a step along `relation`, from either end of the pair, says."""
    ends, (start, stop) = past.relation.ends(), relation.ends(reverse)
    name = f"{relation}{' backwards' * reverse}"
    reason = "events the other way" if relation == past.relation else f"the relation {relation.name}"
    if (start, stop) == ends:
        yield _between(past, relation, reverse, reason, name)
    for end in (end for end in (SOURCE, TARGET) if start == ends[end]):
        links = largest_entries(past.links(relation, reverse), LONGEST_PROFILE)
        if past.data.links[relation].time is not None:
            occasions = past.occasions_of(relation)
            counts = {life: occasions.by_node(int(reverse), occasions.decayed(life)) for life in HALF_LIVES[:3]}
            yield NodeSignal(reason, end, {f"{name}, half-life {life:g}": np.log1p(n) for life, n in counts.items()})
        if stop == start and end == SOURCE:
            yield ProductSignal.of(past, reason, f"targets of {name}", (links, damped(past.profiles(1.0), 0.5)))
        elif stop == start:
            yield ProductSignal.of(past, reason, f"{name} to its targets", (past.profiles(4.0), links.T))
        else:
            rarity = np.log((past.seen[end].sum() + 1) / (links[past.seen[end]].getnnz(axis=0) + 1)) + 1
            yield from tag_signals(past, reason, name, end, unit_length(scaled(links, columns=rarity)))


def _between(past: Past, relation: Relation, reverse: bool, reason: str, name: str) -> PairSignal:
    """The links of `relation` between the pair itself, such as views before a purchase."""
    links, columns = past.data.links[relation], dict[str, Floats]()
    if links.time is not None:
        occasions = past.occasions_of(relation)
        columns = {f"{name}, half-life {life:g}": np.log1p(2 * occasions.decayed(life)) for life in HALF_LIVES[:3]}
        columns[f"{name}, age of the last"] = log_age(occasions.last_age)
    arguments = {"name": name, "relation": relation, "reverse": reverse, "columns": columns}
    return PairSignal(reason, "linked", arguments, (relation, reverse))
