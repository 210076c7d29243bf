import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.schema import Relation, find_relation, relation_labels
from tests.graphs import FOLLOWS, dataset

quick = settings(max_examples=60, deadline=None, derandomize=True)
names = st.text("ab:\\", min_size=1, max_size=3)


@quick
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(1, 9)), min_size=1, max_size=30))
def test_repeats_add_weights_and_keep_the_earliest_time(rows):
    source, target, value = np.array(rows).T
    links = merge_links(source, target, within_type=False, weight=value, time=value)
    expected = {row[:2]: [other[2] for other in rows if other[:2] == row[:2]] for row in sorted(rows)}
    assert list(zip(links.source, links.target, strict=True)) == list(expected)
    assert links.weight.tolist() == [sum(values) for values in expected.values()]
    assert links.time.tolist() == [min(values) for values in expected.values()]


def test_links_listed_both_ways_are_undirected_and_stored_once():
    data = dataset({"user": 3}, {FOLLOWS: ([0, 1, 2, 1, 2], [1, 0, 1, 2, 2])})
    assert (data.links[FOLLOWS].directed, len(data.links[FOLLOWS])) == (False, 3)
    assert data.adjacency(FOLLOWS).toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 1]]
    assert data.graph.num_edges() == 5
    assert dataset({"user": 3}, {FOLLOWS: ([0, 1, 2], [1, 0, 1])}).links[FOLLOWS].directed


@quick
@given(st.lists(st.builds(Relation, names, names, names), min_size=1, max_size=6, unique=True))
def test_every_label_finds_its_relation(relations):
    assert [find_relation(label, relations) for label in relation_labels(relations).values()] == relations


def test_a_shared_name_is_refused_with_both_spellings():
    with pytest.raises(InputError, match="'post:links:page' or 'user:links:page'"):
        find_relation("links", [Relation("post", "links", "page"), Relation("user", "links", "page")])
