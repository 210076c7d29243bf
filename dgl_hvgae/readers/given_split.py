"""A source's own split, completed where it has test links but no validation links."""

from dataclasses import replace

import numpy as np

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.split import link_groups
from dgl_hvgae.readers.table import counted


def with_validation(data: Dataset) -> Dataset:
    """Training stops on validation links, so a fixed share of the training links becomes those."""
    links, moved, relations = dict(data.links), 0, 0
    for relation, own in data.links.items():
        if own.given_part is None or Part.VALIDATION in own.given_part or Part.TEST not in own.given_part:
            continue
        groups, count = link_groups(relation, own)
        is_free = np.ones(count + 1, bool)
        is_free[groups[own.given_part != Part.TRAIN]] = False
        free = np.flatnonzero(is_free[:-1])
        if len(free) > 1:
            wanted = max(1, round(SplitConfig.validation * len(free)))
            chosen = np.isin(groups, seeded(0, "validation", relation).choice(free, wanted, replace=False))
            links[relation] = replace(own, given_part=np.where(chosen, np.int8(Part.VALIDATION), own.given_part))
            moved, relations = moved + int(chosen.sum()), relations + 1
    if not moved:
        return data
    note = (
        f"The given split has no validation links for {counted(relations, 'relation')}; took {moved:,} from training."
    )
    return replace(data, links=links, notes=(*data.notes, note))
