import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from dgl_hvgae.api.ids import node_rows, pair_rows
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.ids import as_ids, as_text
from dgl_hvgae.readers import read_source

NUMBERS = [7, 0, 12_000_000]


@pytest.mark.parametrize(
    "container",
    [
        list,
        iter,
        np.array,
        torch.tensor,
        pd.Series,
        pd.Index,
        pd.DataFrame,
        pd.Categorical,
        pa.array,
        dict.fromkeys,
        lambda numbers: np.array(numbers, np.float32)[:, None],
        lambda numbers: np.array(numbers, object),
        lambda numbers: np.array(numbers).astype(str),
        lambda numbers: list(torch.tensor(numbers)),
        lambda numbers: list(np.array(numbers, np.uint32)),
        lambda numbers: list(pa.array(numbers)),
        lambda numbers: list(map(float, numbers)),
        lambda numbers: [Decimal(f"{number}.00") for number in numbers],
        lambda numbers: torch.tensor(numbers, dtype=torch.float64, requires_grad=True),
        lambda numbers: pd.Series(numbers, dtype="Float64"),
        lambda numbers: pa.table({"id": numbers}),
        lambda numbers: pa.chunked_array([numbers[:1], numbers[1:]], pa.float64()),
        lambda numbers: pa.array(numbers).cast(pa.decimal128(38, 10)),
        lambda numbers: pa.DictionaryArray.from_arrays([0, 1, 2], pa.array(map(str, numbers), pa.string_view())),
    ],
)
def test_a_number_has_one_spelling_in_every_container(container):
    assert as_ids(container(NUMBERS)).to_pylist() == ["7", "0", "12000000"]


@pytest.mark.parametrize("value", [7, 7.0, "7", np.int8(7), np.float16(7), np.str_("7"), torch.tensor(7), pa.scalar(7)])
def test_one_value_is_one_id(value):
    assert as_ids(value).to_pylist() == ["7"]


def test_a_spelling_does_not_depend_on_its_neighbours_and_text_stays():
    values = [7.0, 7.5, "7.0", " 007", None, float("nan"), pd.NA, 2**70, (0, 1), 3]
    expected = ["7", "7.5", "7.0", " 007", None, None, None, str(2**70), "(0, 1)", "3"]
    assert as_ids(values).to_pylist() == as_ids(pd.Series(values)).to_pylist() == expected
    assert as_text(pa.array([7.0, 7.5, None, 1.2e10])).to_pylist() == ["7", "7.5", None, "12000000000"]


def test_a_uuid_is_its_usual_text(tmp_path):
    value = uuid.UUID(int=2**100 + 5)
    stored = pa.array([value.bytes, None], pa.binary(16))
    typed = pa.ExtensionArray.from_storage(pa.uuid(), stored) if hasattr(pa, "uuid") else stored
    pq.write_table(pa.table({"id": typed}), tmp_path / "ids.parquet")
    for ids in (stored, pq.read_table(tmp_path / "ids.parquet"), [value, None]):
        assert as_ids(ids).to_pylist() == [str(value), None]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([2.0**53], "all its digits"),
        (torch.tensor([16_777_217.0]), "all its digits"),
        (np.zeros((2, 2)), "one dimension"),
        (pd.DataFrame({"a": [1], "b": [2]}), "one column"),
        (pa.array([[1]]), "cannot be ids"),
    ],
)
def test_what_is_no_id_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        as_ids(values)


def test_calls_take_ids_and_pairs_in_any_container():
    data = read_source(pd.DataFrame({"source": [1, 2], "target": [2, 3]}))
    [relation] = data.links
    assert node_rows(data, "node", np.float32(2)).tolist() == [1]
    assert node_rows(data, "node", torch.tensor([3, 1])).tolist() == [2, 0]
    for pairs in (torch.tensor([[1, 3]]), np.array([[1.0, 3.0]]), [(np.int64(1), "3")], {"source": [1], "target": [3]}):
        assert [end.tolist() for end in pair_rows(data, relation, pairs)] == [[0], [2]]
    with pytest.raises(InputError, match="missing"):
        node_rows(data, "node", [1, None])
