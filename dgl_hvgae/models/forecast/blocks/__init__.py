"""The kinds of evidence for a forecast. A block is a function from a `Past` to its signals."""

from collections.abc import Callable, Iterator

from dgl_hvgae.models.forecast.blocks import (
    activity,
    attributes,
    history,
    linear,
    relations,
    season,
    sequence,
    trend,
    walks,
)
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.signals import Signal

BLOCKS: dict[str, Callable[[Past], Iterator[Signal]]] = {
    "history": history.signals,
    "activity": activity.signals,
    "trend": trend.signals,
    "season": season.signals,
    "walks": walks.signals,
    "linear": linear.signals,
    "sequence": sequence.signals,
    "attributes": attributes.signals,
    "relations": relations.signals,
}
