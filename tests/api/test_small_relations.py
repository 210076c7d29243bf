"""Every relation can be asked, however few its links."""

from dataclasses import replace

import numpy as np
import pytest

import dgl_hvgae as hv
from dgl_hvgae.graph.links import Part, merge_links
from dgl_hvgae.graph.schema import Relation
from tests.graphs import LIKES, TAGGED, planted

ONE, LOOPS, COPY = Relation("user", "one", "tag"), Relation("tag", "is", "tag"), Relation("user", "loves", "item")


def with_small_relations(kind):
    """A single link, loops alone, and a link that training never sees."""
    data, rng = planted(60, 48), np.random.default_rng(0)
    likes, late = data.links[LIKES], {}
    if kind == "time":
        likes, late = replace(likes, time=rng.random(len(likes))), {"time": np.array([2.0])}
    if kind == "given":
        likes = replace(likes, given_part=rng.integers(3, size=len(likes)).astype(np.int8))
        late = {"given_part": np.array([Part.TEST], np.int8)}
    trained = {"given_part": np.zeros(1, np.int8)} if kind == "given" else {}
    links = {
        LIKES: likes,
        TAGGED: data.links[TAGGED],
        ONE: merge_links(np.array([3]), np.array([4]), within_type=False, **trained),
        LOOPS: merge_links(np.array([1]), np.array([1]), within_type=True, **trained),
        COPY: merge_links(np.array([0]), np.array([5]), within_type=False, **late),
    }
    return replace(data, links=links)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("evidence", "time"), ("h-gvae", "random"), ("ease", "given"), ("rp3beta", "cold-source")],
)
def test_a_relation_with_one_link_gets_lists_and_modest_probabilities(name, kind):
    settings = {"epochs": 1} if name in ("evidence", "h-gvae") else {}
    model = hv.fit(with_small_relations(kind), name, split=hv.SplitConfig(kind), **settings)
    assert set(model.targets) >= {LIKES, ONE, LOOPS, COPY}
    for relation in (ONE, LOOPS, COPY):
        found = model.predict(relation, top_k=100)
        assert found.source.nunique() == model.data.shape(relation)[0]
        assert 0.02 < found.probability.sum() < 0.6  # a ninth of a link is missing
        assert len(model.predict(relation, top_k=2, reverse=True)) == 2 * model.data.shape(relation)[1]
    assert ONE.name not in model.evaluate(baselines=False, audit=False).relations
