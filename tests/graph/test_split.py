import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dgl_hvgae.config import SPLIT_KINDS, SplitConfig
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.graph.task import Task
from tests.graphs import FOLLOWS, LIKES, TAGGED, dataset, planted, random_pairs

LIKED_BY = Relation("item", "liked_by", "user")
VIEWS = Relation("user", "views", "item")
SIZES = {"user": 40, "item": 30, "tag": 200}
HELD_OUT = (Part.VALIDATION, Part.TEST)


def pairs(links, flip=False):
    ends = (links.target, links.source) if flip else (links.source, links.target)
    return set(zip(*(end.tolist() for end in ends), strict=True))


def held_out(data, relation, flip=False):
    return set().union(*(pairs(data.held_out(relation, part), flip) for part in HELD_OUT))


def counts(data, relation):
    return np.bincount(data.split.parts[relation], minlength=4).tolist()


def with_columns(data, relation, **columns):
    return replace(data, links={**data.links, relation: replace(data.links[relation], **columns)})


def test_held_out_links_reach_neither_the_graph_nor_the_task():
    data = split_dataset(dataset(SIZES, {LIKES: random_pairs(40, 30, 100)}))
    assert counts(data, LIKES) == [85, 5, 10, 0]
    source, target = Task.of(data).data.graph.edges(etype=tuple(LIKES))
    trained = set(zip(source.tolist(), target.tolist(), strict=True))
    assert trained == pairs(data.links[LIKES]) - held_out(data, LIKES)


@pytest.mark.parametrize("targets", [[LIKES], []])
def test_a_mirrored_relation_loses_the_held_out_links_too(targets):
    source, target = random_pairs(40, 30, 100)
    data = split_dataset(dataset(SIZES, {LIKES: (source, target), LIKED_BY: (target, source)}), targets=targets)
    assert pairs(data.training.links[LIKED_BY], flip=True) == pairs(data.training.links[LIKES])
    assert len(data.training.links[LIKES]) == 85
    assert (LIKES, LIKED_BY, True) in data.split.copies


def test_a_wider_relation_is_evidence_and_stays():
    source, target = random_pairs(40, 30, 400)
    data = split_dataset(dataset(SIZES, {LIKES: (source[:100], target[:100]), VIEWS: (source, target)}), None, [LIKES])
    assert len(data.training.links[VIEWS]) == 400
    assert not data.split.copies


@pytest.mark.parametrize("directed", [None, True])
def test_both_directions_and_repeats_fall_on_one_side(directed):
    source, target = random_pairs(40, 40, 200)
    rows = np.concatenate([source, target, source[:50]]), np.concatenate([target, source, target[:50]])
    data = split_dataset(dataset(SIZES, {FOLLOWS: rows}, directed=directed))
    sides = [pairs(own) | pairs(own, flip=True) for own in (data.held_out(FOLLOWS, part) for part in list(Part)[:3])]
    assert all(sides)
    assert sum(map(len, sides)) == len(set().union(*sides))


def test_a_small_target_gets_every_part_beside_a_large_relation():
    data = dataset(SIZES, {LIKES: random_pairs(40, 30, 30), TAGGED: random_pairs(30, 200, 3000)})
    assert counts(split_dataset(data), LIKES) == [25, 2, 3, 0]


def test_a_tiny_relation_is_a_target_with_no_held_out_link_unless_it_is_the_only_one():
    data = dataset(SIZES, {LIKES: random_pairs(40, 30, 2), TAGGED: random_pairs(30, 200, 300)})
    with pytest.raises(InputError, match="'user:likes:item' has 2 links"):
        split_dataset(data, targets=["likes"])
    for targets in ([], ["likes", "tagged"]):
        split = split_dataset(data, targets=targets)
        assert split.targets == (LIKES, TAGGED)
        assert counts(split, LIKES) == [2, 0, 0, 0]


def test_the_split_does_not_depend_on_the_hash_seed():
    code = (
        "from dgl_hvgae.graph.negatives import typed_negatives\n"
        "from dgl_hvgae.graph.split import SplitConfig, split_dataset\n"
        "from tests.graphs import planted\n"
        "for kind in ('random', 'cold-source'):\n"
        "    data = split_dataset(planted(), SplitConfig(kind, seed=1))\n"
        "    print([(data.split.parts[own].tolist(), typed_negatives(data, own, 2)) for own in data.targets])"
    )
    root = Path(__file__).parents[2]
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env={"PYTHONHASHSEED": seed}, cwd=root) for seed in "12"
    )
    assert first == second


def test_the_seed_changes_the_split_and_other_targets_do_not():
    def test_links(seed, targets=()):
        return pairs(split_dataset(planted(), SplitConfig(seed=seed), targets).held_out(LIKES, Part.TEST))

    assert test_links(1) == test_links(1, [LIKES]) != test_links(2)


def test_splitting_again_keeps_what_is_not_changed():
    data = split_dataset(planted(), SplitConfig(seed=3), [FOLLOWS])
    assert split_dataset(data) is data
    assert split_dataset(data, SplitConfig(seed=4)).targets == (FOLLOWS,)
    assert split_dataset(data, targets=[LIKES]).split.config.seed == 3


def test_a_time_split_trains_on_the_past_of_every_relation():
    data, rng = planted(), np.random.default_rng(0)
    for relation in (LIKES, TAGGED):
        data = with_columns(data, relation, time=rng.integers(40, size=len(data.links[relation])).astype(float))
    data = split_dataset(data, SplitConfig("time"), [LIKES])
    validation, test = (data.held_out(LIKES, part).time for part in HELD_OUT)
    assert max(data.training.links[own].time.max() for own in (LIKES, TAGGED)) < validation.min()
    assert validation.max() < test.min()
    assert len(test) / len(data.links[LIKES]) == pytest.approx(0.1, abs=0.02)
    assert len(data.training.links[FOLLOWS]) == len(data.links[FOLLOWS])


@pytest.mark.parametrize(("kind", "needs"), [("time", "a time column"), ("given", "its own training")])
def test_a_split_that_needs_a_column_says_so(kind, needs):
    with pytest.raises(InputError, match=needs):
        split_dataset(planted(), SplitConfig(kind), [LIKES])


@pytest.mark.parametrize(("kind", "end"), [("cold-source", "source"), ("cold-target", "target")])
def test_a_cold_split_holds_out_whole_nodes(kind, end):
    data = split_dataset(planted(), SplitConfig(kind), [LIKES])
    training, validation, test = (set(getattr(data.held_out(LIKES, part), end).tolist()) for part in list(Part)[:3])
    assert not (training & validation or training & test or validation & test)
    assert len(test) == {"source": 12, "target": 9}[end]


def given_parts(data, relation, shares):
    parts = np.random.default_rng(0).choice(3, len(data.links[relation]), p=shares).astype(np.int8)
    return with_columns(data, relation, given_part=parts)


def test_the_users_own_split_is_the_default():
    data = split_dataset(given_parts(planted(), LIKES, [0.6, 0.2, 0.2]))
    assert (data.split.config.kind, data.targets) == ("given", (LIKES,))
    assert np.array_equal(data.split.parts[LIKES], data.links[LIKES].given_part)


def test_the_users_test_links_are_not_trained_on_in_a_relation_that_is_no_target():
    data = given_parts(given_parts(planted(), LIKES, [0.6, 0.2, 0.2]), TAGGED, [0.6, 0.2, 0.2])
    assert not split_dataset(data, targets=[LIKES]).training.links[TAGGED].given_part.any()


def test_derived_features_hold_no_held_out_link():
    data = dataset(SIZES, {LIKES: random_pairs(40, 30, 200)}, {"item": np.eye(30, dtype=np.float32)})
    data = split_dataset(replace(data, nodes={**data.nodes, "user": replace(data.nodes["user"], derived_from=LIKES)}))
    assert set(zip(*data.training.features("user").nonzero(), strict=True)) == pairs(data.training.links[LIKES])


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.sampled_from([kind for kind in SPLIT_KINDS if kind != "given"]),
    st.integers(0, 999),
    st.integers(4, 150),
    st.booleans(),
    st.booleans(),
)
def test_no_copy_of_a_held_out_link_is_trained_on(kind, seed, count, directed, all_targets):
    rng, echo = np.random.default_rng(seed), Relation("user", "followed_by", "user")
    source, target = rng.integers(16, size=(2, count))
    columns = {"time": rng.integers(30, size=count)}
    edges = {FOLLOWS: (source, target), echo: (target, source), LIKES: rng.integers(16, size=(2, count))}
    data = dataset(SIZES, edges, directed=directed, **columns)
    try:
        data = split_dataset(data, SplitConfig(kind, seed=seed), [] if all_targets else [FOLLOWS])
    except InputError:
        assume(False)
    assume(FOLLOWS in data.targets)
    hidden = held_out(data, FOLLOWS) | held_out(data, FOLLOWS, flip=not directed)
    assert not hidden & (pairs(data.training.links[FOLLOWS]) | pairs(data.training.links[echo], flip=True))
    assert all(source != target for source, target in hidden)
    sides = [counts(data, relation) for relation in data.targets]
    assert any(min(side[:3]) > 0 for side in sides)
    assert all(min(side[:3]) > 0 or side[1:3] == [0, 0] for side in sides)
