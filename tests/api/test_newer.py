from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.newer import aligned
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.nodes import Nodes
from tests.graphs import FOLLOWS, LIKES, TAGGED, dataset, planted


def with_new_user(data, liked):
    """The new user takes row 0, so that every old user moves."""
    users = Nodes(pa.array(["new", *data.nodes["user"].ids.to_pylist()]))
    likes, follows = data.links[LIKES], data.links[FOLLOWS]
    links = {
        **data.links,
        LIKES: merge_links(np.r_[likes.source + 1, [0] * len(liked)], np.r_[likes.target, liked], within_type=False),
        FOLLOWS: merge_links(follows.source + 1, follows.target + 1, within_type=True),
    }
    return replace(data, nodes={**data.nodes, "user": users}, links=links)


def test_the_same_graph_in_another_order_gives_the_same_answers(planted_model):
    data = planted()
    backwards = replace(data, nodes=dict(reversed(data.nodes.items())), links=dict(reversed(data.links.items())))
    pd.testing.assert_frame_equal(planted_model.with_data(backwards).predict("likes"), planted_model.predict("likes"))


def test_a_new_node_gets_suggestions_from_its_group():
    model = hv.fit(planted(), "h-gvae", targets="likes")
    top = model.with_data(with_new_user(planted(), [2, 8, 14])).predict(top_k=5, sources="new")
    suggested = [int(target.removeprefix("item")) for target in top.target]
    assert sum(item % 6 == 2 for item in suggested) >= 4 and not {2, 8, 14} & set(suggested)


def test_what_the_model_needs_is_asked_for_and_the_rest_is_left_out(planted_model):
    data = planted()
    lacking = planted_model.with_data(replace(data, links={key: data.links[key] for key in (LIKES, FOLLOWS)}))
    assert not len(lacking.data.links[TAGGED]) and "no links of 'item:tagged:tag'" in lacking.data.notes[-1]
    assert len(lacking.predict("likes", 3)) == 3 * 120
    with pytest.raises(InputError, match="attributes of 'item'"):
        planted_model.with_data(planted(attributes=False))
    with pytest.raises(InputError, match="not encoded"):
        planted_model.with_data(planted(groups=5))
    with pytest.warns(hv.HvgaeWarning, match="without the relation 'item:other:tag'"):
        planted_model.with_data(replace(data, links={**data.links, TAGGED._replace(name="other"): data.links[TAGGED]}))


def test_a_relation_keeps_the_direction_it_was_trained_with():
    both_ways = dataset({"user": 3}, {FOLLOWS: ([0, 1], [1, 0])})
    one_more = dataset({"user": 3}, {FOLLOWS: ([0, 1, 2], [1, 0, 1])})
    links = aligned(one_more, both_ways).links[FOLLOWS]
    assert (links.directed, list(links.source), list(links.target)) == (False, [0, 1], [1, 2])
    links = aligned(both_ways, one_more).links[FOLLOWS]
    assert (links.directed, list(links.source), list(links.target)) == (True, [0, 1], [1, 0])


def test_new_rows_alone_are_refused_but_a_graph_of_other_nodes_is_not():
    def table(users, items, prefix=""):
        ends = {"source": [f"{prefix}user{at}" for at in users], "target": [f"{prefix}item{at}" for at in items]}
        return pd.DataFrame({"source_type": "user", "relation": "likes", "target_type": "item", **ends})

    users, items = planted().links[LIKES].ends()
    model = hv.fit(table(users, items), "rp3beta")
    for additions in (
        table([999] * 3, [1, 7, 13]),
        table(users[:300] + 1000, items[:300]),
        table(users[:9], items[:9]),
    ):
        with pytest.raises(InputError, match=r"new rows alone. Add new rows with `hvgae update"):
            model.with_data(additions)
    assert len(model.with_data(table(users[:200], items[:200], "other ")).predict(top_k=1))
    assert len(model.with_data(table(users[:400], items[:400])).predict(top_k=1))
