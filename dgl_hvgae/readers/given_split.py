"""Validation links for a given split that has none. Any other given split stays exactly as it is."""

from dataclasses import replace

import numpy as np

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.graph.arrays import Ints, Mask, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers.table import counted


def with_validation(data: Dataset) -> Dataset:
    """Training stops on validation links, so where no relation has any, a share of the training links become those."""
    given = {relation: links.given_part for relation, links in data.links.items() if links.given_part is not None}
    if any(Part.VALIDATION in parts for parts in given.values()):
        return data
    tested = [relation for relation, parts in given.items() if Part.TEST in parts]
    largest = max(tested, key=lambda relation: np.count_nonzero(given[relation] == Part.TRAIN), default=None)
    links, moved = dict(data.links), 0
    for relation in tested:
        chosen = _choose(relation, links[relation], given[relation], at_least=int(relation == largest))
        links[relation] = _moved_to_validation(links[relation], given[relation], chosen)
        moved += int(chosen.sum())
    if not moved:
        return data
    note = f"The given split has no validation links, so {counted(moved, 'training link')} took that role."
    return replace(data, links=links, notes=(*data.notes, note))


def _choose(relation: Relation, links: Links, parts: Ints, at_least: int) -> Mask:
    """Training links that are held out in the way that the test links are."""
    is_training, is_test = parts == Part.TRAIN, parts == Part.TEST
    free = np.flatnonzero(is_training & ~(relation.within_type & (links.source == links.target)))
    count = min(max(at_least, round(SplitConfig.validation * len(free))), max(len(free) - 1, 0))
    order = seeded(0, "validation", relation).permutation(free)
    if links.time is not None and count and links.time[is_test].min() >= links.time[free].max():
        order = order[np.argsort(-links.time[order], kind="stable")]
    chosen = np.zeros(len(links), bool)
    chosen[order[:count]] = True
    if relation.within_type and links.directed:
        reverse = links.find(links.target, links.source)
        has_trained_reverse = (reverse >= 0) & is_training[reverse]
        if not has_trained_reverse[is_test].any():
            chosen[reverse[chosen & has_trained_reverse]] = True
    return chosen


def _moved_to_validation(links: Links, parts: Ints, chosen: Mask) -> Links:
    events, validation = links.events, np.int8(Part.VALIDATION)
    if events is not None and events.given_part is not None:
        is_moved = links.select(chosen).find(events.source, events.target) >= 0
        events = replace(events, given_part=np.where(is_moved, validation, events.given_part))
    return replace(links, given_part=np.where(chosen, validation, parts), events=events)
