from dataclasses import replace

import numpy as np
import pytest

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.cross_validation import cross_validation_splits
from dgl_hvgae.graph.links import Part, merge_links
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.split import split_dataset
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs

SIZES = {"user": 40, "item": 30}
LIKED_BY, KNOWS = Relation("item", "liked_by", "user"), Relation("user", "knows", "user")


def times_tested(folds, relation, sides="parts"):
    return sum(getattr(fold.split, sides)[relation] == Part.TEST for fold in folds)


def with_links(data, relation, source, target, **options):
    links = merge_links(source, target, within_type=relation.within_type, **options)
    return replace(data, links={**data.links, relation: links})


def dated(count=600, seed=0):
    """Some pairs come again later, and a tenth of the rows are dislikes."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(40, size=count), rng.integers(30, size=count)
    time, negative = rng.integers(200, size=count), rng.random(count) < 0.1
    return dataset(SIZES, {LIKES: rows}, time=time, negative=negative, weight=np.ones(count))


@pytest.mark.parametrize(("seed", "count"), list(enumerate([2, 3, 5, 7, 10])))
def test_every_link_is_tested_once(seed, count):
    data = planted(seed=seed)
    folds = cross_validation_splits(data, count, SplitConfig(seed=seed))
    assert len(folds) == count
    for relation, links in data.links.items():
        is_loop = (links.source == links.target) & relation.within_type
        assert np.array_equal(times_tested(folds, relation), ~is_loop)
    assert np.ptp([len(fold.held_out(LIKES, Part.TEST)) for fold in folds]) <= 1
    assert {len(fold.held_out(LIKES, Part.VALIDATION)) for fold in folds} == {round(0.05 * len(data.links[LIKES]))}


def test_the_seed_decides_the_folds():
    first, again, other = (cross_validation_splits(planted(), 3, SplitConfig(seed=seed))[0] for seed in (0, 0, 1))
    assert np.array_equal(first.split.parts[LIKES], again.split.parts[LIKES])
    assert not np.array_equal(first.split.parts[LIKES], other.split.parts[LIKES])


def test_known_negatives_are_tested_once_and_hidden_then():
    data = dataset(SIZES, {LIKES: random_pairs(40, 30, 500)}, negative=np.arange(500) < 100)
    folds = cross_validation_splits(data, 4)
    assert np.all(times_tested(folds, LIKES, "negative_parts") == 1)
    for fold in folds:
        tested = fold.held_out(LIKES, Part.TEST).negatives
        assert len(tested) == 25 and np.all(fold.training.links[LIKES].negatives.find(*tested.ends()) < 0)


@pytest.mark.parametrize("targets", ["likes", ()])
def test_a_mirror_gives_no_test_link_away(targets):
    users, items = random_pairs(40, 30, 300)
    folds = cross_validation_splits(dataset(SIZES, {LIKES: (users, items), LIKED_BY: (items, users)}), 3, None, targets)
    for fold in folds:
        source, target = fold.held_out(LIKES, Part.TEST).ends()
        assert np.all(fold.training.links[LIKED_BY].find(target, source) < 0)
    assert all(np.all(times_tested(folds, relation) == 1) for relation in folds[0].targets)


def test_an_undirected_copy_of_two_links_is_tested_once():
    source, target = random_pairs(40, 40, 700)
    data = with_links(dataset(SIZES, {FOLLOWS: (source, target)}), KNOWS, source, target, directed=False)
    folds = cross_validation_splits(data, 4)
    assert np.array_equal(times_tested(folds, KNOWS), np.not_equal(*data.links[KNOWS].ends()))


@pytest.mark.parametrize(("kind", "end"), [("cold-source", 0), ("cold-target", 1)])
def test_a_cold_start_tests_every_node_once(kind, end):
    data = planted()
    folds = cross_validation_splits(data, 4, SplitConfig(kind), ["likes"])
    tested = [np.unique(fold.held_out(LIKES, Part.TEST).ends()[end]) for fold in folds]
    assert np.array_equal(np.sort(np.concatenate(tested)), np.unique(data.links[LIKES].ends()[end]))
    for fold, nodes in zip(folds, tested, strict=True):
        assert not np.isin(fold.training.links[LIKES].ends()[end], nodes).any()


@pytest.mark.parametrize(("seed", "count"), list(enumerate([2, 5, 12])))
def test_periods_follow_one_another_and_see_only_their_past(seed, count):
    data = dated(seed=seed)
    folds, time = cross_validation_splits(data, count), data.links[LIKES].time
    starts = [fold.split.cutoffs[1] for fold in folds]
    assert np.array_equal(times_tested(folds, LIKES), time >= starts[0])
    assert np.mean(time >= starts[0]) == pytest.approx(min(0.1 * count, 0.5), abs=0.02)
    for fold, start, stop in zip(folds, starts, [*starts[1:], np.inf], strict=True):
        assert np.array_equal(fold.split.parts[LIKES] == Part.TEST, (start <= time) & (time < stop))
        assert fold.training.links[LIKES].rows().time.max() < fold.split.cutoffs[0] < start
        seen, past = fold.without_test.links[LIKES], data.before(start).links[LIKES]
        assert np.array_equal(seen.keys(), past.keys()) and np.array_equal(seen.weight, past.weight)


def test_the_last_period_is_that_of_the_single_split():
    assert cross_validation_splits(dated(), 3)[-1].split.cutoffs == split_dataset(dated()).split.cutoffs


@pytest.mark.parametrize("targets", ["likes", ()])
def test_an_undated_copy_gives_no_future_away(targets):
    data = dated()
    likes = data.links[LIKES]
    for fold in cross_validation_splits(with_links(data, LIKED_BY, likes.target, likes.source), 4, None, targets):
        items, users = fold.before_test.links[LIKED_BY].ends()
        assert likes.time[likes.find(users, items)].max() < fold.split.cutoffs[1]


def test_undated_targets_beside_dated_ones_are_tested_once():
    data = with_links(dated(), FOLLOWS, np.arange(39), np.arange(1, 40))
    folds = cross_validation_splits(data, 3)
    assert folds[0].split.by_time == (LIKES,) and np.all(times_tested(folds, FOLLOWS) == 1)


def test_a_small_relation_is_left_out_unless_it_is_named():
    data = dataset(SIZES, {LIKES: random_pairs(40, 30, 300), FOLLOWS: ([0, 1, 2, 3], [5, 6, 7, 8])})
    with pytest.warns(HvgaeWarning, match="not tested: 'follows'"):
        folds = cross_validation_splits(data, 5)
    assert all(fold.targets == (LIKES,) and len(fold.training.links[FOLLOWS]) == 4 for fold in folds)
    with pytest.raises(InputError, match=r"has 4 links.* 5 folds"):
        cross_validation_splits(data, 5, targets=["follows"])


def test_too_few_times_are_refused_and_not_shuffled():
    data = dataset(SIZES, {LIKES: random_pairs(40, 30, 300)}, time=np.arange(300) % 5)
    with pytest.raises(InputError, match="5 different times, and 4 folds by time need 6"):
        cross_validation_splits(data, 4)


def test_a_given_split_is_set_aside_only_on_request():
    data = dataset(SIZES, {LIKES: random_pairs(40, 30, 300)}, given_part=np.arange(300) % 3)
    with pytest.raises(InputError, match="its own split"):
        cross_validation_splits(data, 3)
    assert np.all(times_tested(cross_validation_splits(data, 3, SplitConfig("random")), LIKES) == 1)


@pytest.mark.parametrize("count", [1, 0, 2.5, 101, "3"])
def test_the_number_of_folds_is_checked(count):
    with pytest.raises(InputError, match="folds must be"):
        cross_validation_splits(planted(), count)
