from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.storage.codec import decode_arrays, encode_arrays
from tests.graphs import random_pairs

RATES = Relation("a.b/c", "rates: 5", "é")
RATED_BY = Relation("é", "rated by", "a.b/c")
NEAR = Relation("é", "near", "é")


def every_field():
    """A split dataset that uses each optional part of the format."""
    rng = np.random.default_rng(0)
    ids = ["nan", "NA", "007", "7", "7.0", " x ", 'q"\n,', "=1+1"]
    nodes = {
        "a.b/c": Nodes(pa.array(ids), derived_from=RATES),
        "é": Nodes(
            pa.array(list("abcdefghij")),
            pa.array([None, *"BCDEFGHIJ"]),
            sp.random(10, 6, 0.3, "csr", np.float32, rng),
            {"columns": [{"name": "text", "words": ["x", "y"]}]},
        ),
        "dense": Nodes(pa.array(["1", "2"]), features=np.asfortranarray(rng.random((2, 3), np.float32))),
        "none": Nodes(pa.array([], pa.string())),
    }
    source, target = random_pairs(8, 10, 40)
    links = {
        RATES: merge_links(source, target, within_type=False, weight=rng.random(40), time=rng.random(40) * 1e9),
        RATED_BY: merge_links(target, source, within_type=False),
        NEAR: merge_links(np.array([0, 1]), np.array([2, 3]), within_type=True, directed=False, given_part=np.ones(2)),
    }
    return hv.split_dataset(hv.Dataset(nodes, links, "all", ("a note",), (RATES,)), hv.SplitConfig("random", seed=3))


def plain(value):
    """Nested values that compare with ==, dtypes included."""
    if sp.issparse(value):
        return "sparse", plain(value.toarray())
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    if hasattr(value, "__dataclass_fields__"):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__ if name[0] != "_"}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.to_pylist() if isinstance(value, pa.Array) else value


def test_every_field_survives(tmp_path):
    data = every_field()
    assert data.split.copies
    hv.save_dataset(data, tmp_path / "data")
    loaded = hv.load_dataset(tmp_path / "data")
    assert plain(loaded) == plain(data)
    assert list(loaded.links) == list(data.links)
    assert loaded.graph.num_edges(tuple(NEAR)) == 4


def test_saving_splits_what_is_not_split(tmp_path):
    hv.save_dataset(replace(every_field(), split=None, links={RATES: every_field().links[RATES]}), tmp_path / "data")
    assert hv.load_dataset(tmp_path / "data").targets == (RATES,)


@pytest.mark.parametrize(
    "array", [np.arange(12.0).reshape(3, 4).T, np.arange(9)[::-2], np.array(3), np.zeros((0, 4)), np.array([True])]
)
def test_arrays_keep_their_values_whatever_their_layout(array):
    back = decode_arrays(encode_arrays({"x": array}))["x"]
    assert plain(back) == plain(array) and back.shape == array.shape
    assert back.flags.writeable  # torch.from_numpy and Numba's cached kernels both expect it
