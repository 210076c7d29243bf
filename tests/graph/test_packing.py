import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.packing import pack, unpack
from dgl_hvgae.storage.codec import decode_index, encode_index


def test_a_value_comes_back_with_its_order_and_its_layout_in_memory():
    dense, sparse = np.arange(6.0).reshape(2, 3), sp.random(4, 5, 0.5, "csr", np.float32, 0)
    value = {"z": [dense, dense.T, dense], "array": (sparse, sparse.T), "a": [None, "é", 0.1, {}, dense[:0] > 0]}
    found = unpack(decode_index(encode_index({"key": pack(value)}))["key"])
    assert list(found) == list(value)
    plain, turned, again = found["z"]
    assert plain is again and turned.flags.f_contiguous
    assert np.array_equal(plain, dense) and np.array_equal(turned, dense.T)
    for one, other in zip(found["array"], value["array"], strict=True):
        assert (one.format, one.dtype, (one != other).nnz) == (other.format, other.dtype, 0)
    assert found["a"][:4] == (None, "é", 0.1, {}) and found["a"][4].shape == (0, 3)
