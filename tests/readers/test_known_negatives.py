import numpy as np
import pandas as pd
import pytest

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import read_source

ENDS = {"source": {"type": "user", "column": "u"}, "target": {"type": "item", "column": "i"}}


def read(cells, **entry):
    table = pd.DataFrame({"u": "ann", "i": range(len(cells)), "x": cells})
    return read_source({"edges": [{"table": table, "relation": "r", **ENDS, **entry}]})


@pytest.mark.parametrize(
    ("cells", "rule", "liked"),
    [
        ([1, 3.5, 3, 5], {"min": 3.5}, [1, 3]),
        (["1", "3,5", "3", "5"], {"min": np.float32(3.5)}, [1, 3]),
        (np.float32([0.7, 0.6]), {"min": 0.7}, [0]),
        ([1, 50, 900], {"min": np.int64(2), "max": "100"}, [1]),
        ([5, None, 1, 0], {"min": 4, "unrated": 0}, [0, 1, 3]),
        (["Like ", "dislike", None, "LOVE"], {"in": ["like", "love"]}, [0, 3]),
        (["1.0", "0.0", "1"], {"in": [1]}, [0, 2]),
        ([True, False], {"in": np.True_}, [0]),
        (["True", "false", None], {"in": [False, ""]}, [1, 2]),
    ],
)
def test_rows_that_fail_the_rule_are_known_negatives(cells, rule, liked):
    data = read(cells, positive={"column": "x", **rule})
    (links,) = data.links.values()
    assert links.target.tolist() == liked
    assert links.negatives.target.tolist() == [at for at in range(len(cells)) if at not in liked]
    assert f"{len(cells) - len(liked)} known negative" in data.notes[-1] and "`positive`" in data.notes[-1]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "needs either"),
        ({"min": 1, "in": [1]}, "needs either"),
        ({"min": "high"}, "must be a number"),
        ({"min": 3, "max": 2}, "no row could be"),
        ({"in": ["liked"]}, "only known negatives.*'liked', which 'x' never holds"),
    ],
)
def test_a_faulty_rule_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        read([1, 2], positive={"column": "x", **rule})


def test_the_rule_follows_its_rows_through_an_edge_table_and_beside_a_table_without_one(write):
    write("a.csv", "source,relation,target,stars\na,s,x,1\na,r,y,5\n,r,y,1\na,r,z,2\na,s,z,4\n")
    write("b.csv", "source,relation,target\nb,r,x\n")
    entries = "- {table: a.csv, skip_blank: source, positive: {column: stars, min: 3}}\n- {table: b.csv}\n"
    data = read_source(write("graph.yaml", f"edges:\n{entries}"))
    ids = np.array(data.nodes["node"].ids)
    found = {key.name: ("".join(ids[pairs.target]), *ids[pairs.negatives.target]) for key, pairs in data.links.items()}
    assert found == {"r": ("yx", "z"), "s": ("z", "x")}
    assert not any("stars" in note for note in data.notes)


def test_a_return_takes_back_its_amount_and_dated_repeats_stay_events():
    sales = pd.DataFrame({"u": "ann", "i": list("aabb"), "n": [3, -1, 2, -2], "t": [1, 2, 1, 2]})
    data = read_source({"edges": [{"table": sales, "relation": "r", **ENDS, "weight": "n", "time": "t"}]})
    (links,) = data.links.values()
    assert (links.weight.tolist(), len(links.negatives), links.before(2).weight.tolist()) == ([2], 1, [3, 2])
    events, returns, negatives = data.notes
    assert "merged 2 rows" in events and "date of every row is kept" in events
    assert "negative weight in 2 rows" in returns and "0 or less" in negatives
