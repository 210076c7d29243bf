"""Rows are events: a pair's state follows from its rows, and nothing later reaches an earlier view."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dgl_hvgae as hv
from dgl_hvgae.graph.folds import masked_folds
from dgl_hvgae.graph.links import Part, merge_links
from dgl_hvgae.graph.task import Task
from dgl_hvgae.storage.dataset import decode_dataset, encode_dataset
from tests.graphs import FOLLOWS, LIKES, TAGGED, dataset, planted


def state(links):
    """{pair: (weight, first time)}, with the weight 0 for a known negative."""
    return {
        (source, target): (0 if pairs.weight is None else pairs.weight[at], pairs.time[at])
        for pairs in (links, links.known_negatives())
        for at, (source, target) in enumerate(zip(*pairs.ends(), strict=True))
    }


def replayed(rows, moment):
    found = {}
    for source, target, weight, time, is_negative in sorted(rows, key=lambda row: row[3]):
        if time < moment:
            balance, first = found.get((source, target), (0, time))
            found[source, target] = 0 if is_negative and weight >= 0 else max(balance + weight, 0), first
    return found


ROW = st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(-3, 4), st.integers(0, 99), st.booleans())


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(ROW, min_size=1, max_size=30, unique_by=lambda row: row[3]), st.integers(0, 101))
def test_a_view_equals_the_rows_replayed_up_to_its_moment(rows, moment):
    source, target, weight, time, negative = map(np.array, zip(*rows, strict=True))
    links = merge_links(source, target, within_type=False, weight=weight, time=time, negative=negative)
    assert state(links.before(moment)) == replayed(rows, moment)
    assert state(merge_links(**links.rows().columns(), within_type=False)) == state(links)


@pytest.mark.parametrize(
    ("weights", "balance"), [([12, -1], 11), ([12, -12], None), ([-1, 1], 1), ([0], None), ([0.1, 0.2, -0.3], None)]
)
def test_returns_take_back_their_amount(weights, balance):
    zeros = np.zeros(len(weights), int)
    links = merge_links(zeros, zeros, within_type=False, weight=np.array(weights), time=np.arange(len(weights)))
    assert links.weight.tolist() == ([balance] if balance else [])
    assert len(links.known_negatives()) == (balance is None)


def shop(seed=0):
    """Dated and weighted rows with repeats and returns, in two relations."""
    rng = np.random.default_rng(seed)
    user = rng.integers(60, size=3000)
    return pd.DataFrame(
        {
            "source_type": "user",
            "source": user,
            "relation": rng.choice(["bought", "viewed"], len(user)),
            "target_type": "item",
            "target": rng.integers(20, size=len(user)) * 4 + user % 4,
            "weight": rng.choice([-2, 1, 2, 5], len(user), p=[0.1, 0.3, 0.3, 0.3]),
            "time": rng.permutation(len(user)),
        }
    )


def test_rows_after_the_test_cut_off_change_nothing_that_is_fitted():
    rows = shop()
    model = hv.fit(rows, targets="bought", options={"lists": 300, "max_epochs": 2})
    test_start = model.data.split.cutoffs[1]
    # Repeats of old purchases, returns of them and other views; none moves the cut-offs, which count new pairs.
    old = rows[(rows.time < 500) & (rows.weight > 0) & (rows.relation == "bought")]
    later = pd.concat([old.assign(time=9000, weight=50), old.assign(time=9001, relation="viewed", weight=-99)])
    links = model.data.links[model.relation()]
    is_link = links.find(
        *(model.data.nodes[name].rows(later[end]) for name, end in (("user", "source"), ("item", "target")))
    )
    changed = hv.fit(pd.concat([rows, later[is_link >= 0]]), targets="bought", options=model.config.options)
    assert changed.data.split.cutoffs[1] == test_start
    before, after = model.model.state().arrays, changed.model.state().arrays
    assert all(np.array_equal(before[name], after[name]) for name in before)
    assert changed.fitted.held_out_calibration == model.fitted.held_out_calibration


def test_every_fold_is_the_graph_as_it_stood():
    rows = shop()
    data = hv.split_dataset(hv.load_dataset(rows), targets=["bought"])
    folds = list(masked_folds(Task.of(data), 0.1, 0, "test"))
    assert len(folds) > 2
    for fold in folds:
        start = max(links.rows().time.max() for links in fold.data.links.values()) + 1
        assert start <= fold.hidden[data.targets[0]].time.min()
        for relation, links in fold.data.links.items():
            assert state(links) == state(data.links[relation].before(start))


def test_events_negatives_and_cut_offs_are_stored():
    data = hv.split_dataset(hv.load_dataset(shop()))
    opened = decode_dataset(encode_dataset(data))
    assert (opened.split.cutoffs, opened.split.by_time) == (data.split.cutoffs, data.targets)
    for relation in data.links:
        assert len(opened.links[relation].events) == len(data.links[relation].events)
        assert state(opened.training.links[relation]) == state(data.training.links[relation])
        assert state(opened.held_out(relation, Part.TEST)) == state(data.held_out(relation, Part.TEST))


def dated(data, relation, time):
    links = merge_links(*data.links[relation].ends(), within_type=relation.within_type, time=time)
    return hv.Dataset(data.nodes, {**data.links, relation: links})


def test_dated_targets_are_split_by_time_and_the_others_at_random():
    data = planted()
    data = dated(data, LIKES, np.random.default_rng(0).random(len(data.links[LIKES])))
    assert hv.split_dataset(data, targets=[LIKES]).split.config.kind == "time"
    assert hv.split_dataset(data, targets=[FOLLOWS]).split.config.kind == "random"
    assert not hv.split_dataset(data, hv.SplitConfig("random")).split.by_time
    mixed = hv.split_dataset(data)
    assert (mixed.split.config.kind, mixed.split.by_time, mixed.targets) == (
        "mixed",
        (LIKES,),
        (LIKES, FOLLOWS, TAGGED),
    )
    assert mixed.training.links[LIKES].time.max() < mixed.held_out(LIKES, Part.VALIDATION).time.min()
    assert len(mixed.before_test.links[FOLLOWS]) == len(mixed.training.links[FOLLOWS]) < len(data.links[FOLLOWS])
    assert set(hv.fit(mixed, epochs=1).evaluate(audit=False).relations) == {"likes", "follows", "tagged"}


@pytest.mark.parametrize("times", [[5], [5, 6], [1, 2, *[3] * 50]])
def test_times_that_cannot_be_split_give_a_random_split(times):
    data = planted()
    data = dated(data, LIKES, np.resize(times, len(data.links[LIKES])))
    assert hv.split_dataset(data, targets=[LIKES]).split.config.kind == "random"


def test_a_past_in_which_every_source_comes_once_still_trains():
    basket = np.repeat(np.arange(400), 5)
    item = np.random.default_rng(0).integers(10, size=len(basket)) * 4 + basket % 4
    model = hv.fit(dataset({"user": 400, "item": 40}, {LIKES: (basket, item)}, time=basket))
    top = model.predict(top_k=3)
    assert np.mean(top.source.str[4:].astype(int) % 4 == top.target.str[4:].astype(int) % 4) > 0.9
    assert [row["degree"] for row in model.evaluate().relations["likes"]["by_degree"]] == ["new"]
