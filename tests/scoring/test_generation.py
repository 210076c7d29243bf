import tracemalloc

import numpy as np
import pytest

from dgl_hvgae.scoring.generation import draw_dataset
from dgl_hvgae.scoring.inner_product import InnerProductScorer
from tests.graphs import FOLLOWS, LIKES, TAGGED, dataset, planted, random_pairs
from tests.scorers import TableScorer


def as_they_are(relation, scores):
    return scores


def same_group(sources, targets, log_odds):
    return TableScorer(log_odds * (np.arange(sources)[:, None] % 6 == np.arange(targets) % 6))


def test_targets_come_in_proportion_to_their_odds_far_beyond_the_best_candidates():
    data = planted(600, 1800)
    drawn = draw_dataset(data, same_group(600, 1800, np.log(5)), [LIKES], as_they_are)
    links = drawn.links[LIKES]
    assert len(links) == len(data.links[LIKES]) == drawn.graph.num_edges("likes")
    assert np.mean(links.source % 6 == links.target % 6) == pytest.approx(0.5, abs=0.03)
    assert drawn.links[TAGGED] is data.links[TAGGED]


@pytest.mark.parametrize("directed", [False, True])
def test_within_one_type_there_are_no_loops_and_the_seed_decides(directed):
    data = dataset({"user": 90}, {FOLLOWS: random_pairs(90, 90, 700)}, directed=directed)
    first, again, other = (
        draw_dataset(data, same_group(90, 90, 5), [FOLLOWS], as_they_are, seed).links[FOLLOWS] for seed in (1, 1, 2)
    )
    assert (len(first), first.directed) == (len(data.links[FOLLOWS]), directed)
    assert not np.any(first.source == first.target)
    assert np.array_equal(first.target, again.target)
    assert not np.array_equal(first.target, other.target)


def test_sources_keep_about_their_degree():
    source = np.repeat(np.arange(40), np.arange(40) * 5)
    data = dataset({"user": 40, "item": 900}, {LIKES: (source, np.arange(len(source)) % 900)})
    drawn = draw_dataset(data, same_group(40, 900, 1), [LIKES], as_they_are)
    assert np.corrcoef(data.degree("user"), drawn.degree("user"))[0, 1] > 0.95


def test_no_nodes_by_nodes_matrix_is_built():
    size = 20_000
    data = dataset({"user": size}, {FOLLOWS: random_pairs(size, size, 5000)})
    scorer = InnerProductScorer({"user": np.random.default_rng(0).normal(size=(size, 4))})
    tracemalloc.start()
    drawn = draw_dataset(data, scorer, [FOLLOWS], as_they_are)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(drawn.links[FOLLOWS]) == 5000
    assert peak < size * size / 2
