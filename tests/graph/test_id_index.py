import numpy as np
import pyarrow as pa
import pytest

from dgl_hvgae.api.ids import node_rows
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph import id_index
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes, numbered_ids


@pytest.mark.parametrize("hash_of", [hash, len], ids=["hash", "colliding"])
def test_scans_and_the_index_find_the_same_rows(monkeypatch, hash_of):
    monkeypatch.setattr(id_index, "hash", hash_of, raising=False)
    rng = np.random.default_rng(0)
    ids = [f"é{number}" for number in rng.integers(600, size=500)]
    nodes = Nodes(pa.array(ids))
    for count in rng.choice([0, 1, 2, 20, 400], 40):
        wanted = [f"é{number}" for number in rng.integers(1200, size=count)]
        assert nodes.rows(wanted).tolist() == [ids.index(each) if each in ids else -1 for each in wanted]


def test_one_id_is_read_alike_however_often_it_is_asked_for():
    data = Dataset({"item": Nodes(numbered_ids(100))}, {})
    for _ in range(id_index.SCANS + 1):
        assert [node_rows(data, "item", given).tolist() for given in ("7", 7, [7], (" 7",), 7.0)] == [[7]] * 5
        for given in ("100", True, ["07"]):
            with pytest.raises(InputError, match="There is no item"):
                node_rows(data, "item", given)
