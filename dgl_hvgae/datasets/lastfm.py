"""Last.fm (HetRec 2011), as MAGNN numbers it."""

from dataclasses import replace

import numpy as np

from dgl_hvgae.datasets.assemble import from_ids, read_numbers
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation

PLAYS = Relation("user", "plays", "artist")
BEFRIENDS = Relation("user", "befriends", "user")
HAS_TAG = Relation("artist", "has_tag", "tag")
LEAST_TAG_USES = 2


def load(parts: Ints | None = None) -> Dataset:
    folder = fetch("lastfm")
    user, artist, plays = read_numbers(folder / "user_artist.dat")
    friend, other = read_numbers(folder / "user_user(original).dat")
    pairs, uses = np.unique(read_numbers(folder / "artist_tag.dat"), axis=1, return_counts=True)
    tagged, tag = pairs[:, uses >= LEAST_TAG_USES]
    return from_ids(
        {PLAYS: (user, artist), BEFRIENDS: (friend, other), HAS_TAG: (tagged, tag)},
        options={PLAYS: {"weight": plays, "given_part": parts}},
    )


def load_with_split() -> Dataset:
    with np.load(fetch("lastfm") / "train_val_test_idx.npz") as rows:
        parts = np.zeros(sum(len(positions) for positions in rows.values()), np.int8)
        parts[rows["val_idx"]], parts[rows["test_idx"]] = Part.VALIDATION, Part.TEST
    return replace(load(parts), default_targets=(PLAYS,))
