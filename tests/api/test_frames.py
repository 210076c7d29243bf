import pandas as pd
import pyarrow as pa
import pytest

from dgl_hvgae.api.frames import as_frame

TABLE = pa.table(
    {
        "source": pa.array(["a", "b"], pa.large_string()),
        "name": ["A", None],
        "rank": [1, 2],
        "low": pa.array([None, 0.5], pa.float32()),
        "known": [True, False],
    }
)


@pytest.mark.parametrize("blocks", [[TABLE], [TABLE[1:], TABLE], [TABLE[:0]]])
def test_a_short_frame_is_what_arrow_gives_and_the_callers_to_change(blocks):
    frame = as_frame(blocks)
    frame.loc[:, "rank"] += 1
    frame.columns.name, frame["more"] = "changed", 1
    pd.testing.assert_frame_equal(as_frame(blocks), pa.concat_tables(blocks).to_pandas())
