import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp

from dgl_hvgae.graph.changes import among_nodes, extended, with_nodes, with_rows, without_pairs
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.events import Events
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.graph.schema import Relation

KNOWS = Relation("person", "knows", "person")


def random_rows(rng, directed):
    count, nodes = rng.integers(2, 40), rng.choice([3, 6, 30])
    rows = {"source": rng.integers(nodes, size=count), "target": rng.integers(nodes, size=count)}
    if rng.random() < 0.6:
        rows["time"] = rng.integers(6, size=count).astype(float)
    if rng.random() < 0.6:  # without times, a pair does not remember that more was returned than bought
        rows["weight"] = rng.integers(-2 if "time" in rows else 0, 5, size=count).astype(float)
    if rng.random() < 0.5:
        rows["negative"] = rng.random(count) < 0.2
    if rng.random() < 0.3:
        rows["given_part"] = rng.integers(3, size=count)
    if not directed:  # each pair is listed from one end, which is not always the first
        low, high = np.minimum(rows["source"], rows["target"]), np.maximum(rows["source"], rows["target"])
        rows["source"], rows["target"] = np.where((low + high) % 2, [low, high], [high, low])
    return Events(**rows)


def merged(rows, directed):
    return merge_links(**rows.columns(), within_type=True, directed=directed)


def assert_same(found, wanted):
    """The same links and known negatives, now and at every earlier moment."""
    for moment in (*range(1, 6), np.inf):
        ours, theirs = found.before(moment), wanted.before(moment)
        for first, second in ((ours, theirs), (ours.known_negatives(), theirs.known_negatives())):
            np.testing.assert_equal(first.columns(), second.columns())
            assert first.source.dtype == np.int32
    assert len(found.rows()) == len(wanted.rows())


@pytest.mark.parametrize("directed", [True, False])
def test_rows_added_in_steps_equal_all_rows_at_once(directed):
    rng = np.random.default_rng(0)
    for _ in range(150):
        rows = random_rows(rng, directed)
        first, *others = np.split(np.arange(len(rows)), np.sort(rng.integers(1, len(rows), size=2)))
        links = merged(rows.select(first), directed)
        for step in others:
            links = with_rows(links, rows.select(step))
        assert_same(links, merged(rows, directed))


def test_an_undirected_link_told_from_both_ends_adds_its_weight_once():
    both = {"source": np.array([0, 1]), "target": np.array([1, 0])}
    links = merge_links(**both, weight=np.array([3.0, 3.0]), within_type=True)
    assert with_rows(links, Events(**both, weight=np.array([1.0, 2.0]))).weight.tolist() == [5]


@pytest.mark.parametrize("directed", [True, False])
def test_removal_equals_never_having_the_rows(directed):
    rng = np.random.default_rng(1)
    for _ in range(60):
        rows = random_rows(rng, directed)
        links, pair = merged(rows, directed), (rows.source[:1], rows.target[:1])
        others = (rows.source != pair[0]) | (rows.target != pair[1])
        is_kept = np.arange(30) != pair[0]
        left = rows.select(is_kept[rows.source] & is_kept[rows.target]).columns()
        if not len(left["source"]):
            continue
        assert_same(without_pairs(links, *pair), merged(rows.select(others), directed))
        left |= {end: left[end] - (left[end] > pair[0]) for end in ("source", "target")}
        data = among_nodes(Dataset({"person": Nodes(numbered_ids(30))}, {KNOWS: links}), {"person": is_kept})
        assert_same(data.links[KNOWS], merged(Events(**left), directed))


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
def test_old_nodes_keep_their_rows_and_take_what_changed(layout):
    nodes = Nodes(pa.array(["b", "d"]), pa.array(["Bo", "Di"]), layout(np.eye(2, dtype=np.float32)))
    listed = Nodes(pa.array(["a", "d", "b"]), pa.array(["Al", None, "Bob"]), np.float32([[2, 0], [0, 3], [4, 0]]))
    result = with_nodes(with_nodes(nodes, listed), Nodes(pa.array(["c", "b"])))
    assert result.ids.to_pylist() == ["b", "d", "a", "c"]
    assert result.names.to_pylist() == ["Bob", "Di", "Al", None]
    assert type(result.features) is type(nodes.features)
    assert sp.csr_matrix(result.features).toarray().tolist() == [[4, 0], [0, 3], [2, 0], [0, 0]]


def test_rows_with_no_weight_or_time_count_once_and_now():
    links = merged(Events(np.array([0, 0]), np.array([1, 1]), np.array([2.0, 3.0]), np.array([5.0, 9.0])), True)
    data = Dataset({"person": Nodes(numbered_ids(2))}, {KNOWS: links})
    grown = extended(data, {"person": Nodes(pa.array(["new"]))}, {KNOWS: Events(np.array([2]), np.array([0]))})
    assert (grown.links[KNOWS].weight.tolist(), grown.links[KNOWS].time.tolist()) == ([5, 1], [5, 9])
    assert (len(grown.nodes["person"]), len(data.nodes["person"]), len(data.links[KNOWS])) == (3, 2, 1)
