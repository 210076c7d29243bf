"""Gowalla's check-ins, in the split that NGCF made and LightGCN uses."""

import numpy as np
from scipy.sparse import load_npz

from dgl_hvgae.datasets.assemble import from_ids
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers.given_split import with_validation

VISITS = Relation("user", "visits", "place")


def load() -> Dataset:
    """The split has no validation links, so it gets them as a user's own split would."""
    folder = fetch("gowalla")
    train, test = (np.array(load_npz(folder / f"gowalla_{part}.npz").nonzero()) for part in ("train", "test"))
    user, place = np.hstack([train, test])
    parts = np.repeat([Part.TRAIN, Part.TEST], [train.shape[1], test.shape[1]])
    return with_validation(from_ids({VISITS: (user, place)}, options={VISITS: {"given_part": parts}}))
