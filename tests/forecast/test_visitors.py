import pandas as pd

from dgl_hvgae.api.visitors import read_visitor
from dgl_hvgae.graph.visitor import with_visitor


def test_a_visitor_is_a_customer_who_has_just_bought(forecast):
    relation = forecast.relation()
    liked = forecast.data.nodes[relation.target_type].ids[:3].to_pylist()
    found = forecast.predict(like=liked, why=True)
    assert len(found) == 10 and not found.repeat.any() and not set(found.target) & set(liked)
    whole = with_visitor(forecast.data, read_visitor(forecast.data, relation, liked, None, False))
    pd.testing.assert_frame_equal(found, forecast.with_data(whole).predict(sources="visitor", new_only=True, why=True))
