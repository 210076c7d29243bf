"""Questions on which a model can look right and be wrong, each checked against what is true."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs

QUICK = {"lists": 1500, "max_epochs": 3}
pytestmark = pytest.mark.filterwarnings("ignore::dgl_hvgae.HvgaeWarning")


def rows_of(table):
    return table.source.str[4:].astype(int).to_numpy(), table.target.str[4:].astype(int).to_numpy()


@pytest.fixture(scope="module")
def rated():
    """Users rate two kinds of item, and like only one. Popularity and co-rating cannot tell the two apart."""
    user, item = np.divmod(np.arange(240 * 120), 120)
    is_rated = (user % 2 == item % 2) & (np.random.default_rng(0).random(len(user)) < 0.3)
    user, item = user[is_rated], item[is_rated]
    return hv.fit(
        dataset({"user": 240, "item": 120}, {LIKES: (user, item)}, negative=user % 4 != item % 4), options=QUICK
    )


@pytest.mark.parametrize("reverse", [False, True])
def test_a_known_negative_is_never_suggested(rated, reverse):
    source, target = rows_of(rated.predict(top_k=1000, reverse=reverse))
    links = rated.data.links[LIKES]
    assert (links.negatives.find(source, target) < 0).all()
    assert len(source) == 240 * 120 - len(links) - len(links.negatives)


def test_known_negatives_are_judged_and_marked(rated):
    figures = rated.evaluate(baselines=False, audit=False).relations["likes"]
    assert figures["known_negatives"] == pytest.approx(0.1 * len(rated.data.links[LIKES].negatives), abs=1)
    assert figures["negatives"]["known"]["auc"] > 0.95
    source, target = (ends[0] for ends in rated.data.links[LIKES].negatives.ends())
    row = rated.predict_pairs(None, [(f"user{source}", f"item{target}")]).iloc[0]
    assert row.known_negative and not row.known and row.probability < 0.02
    assert rated.explain(None, row.source, row.target).known_negative


def test_dislikes_alone_are_evidence(rated):
    links = rated.data.links[LIKES]
    only_dislikes = rated.data.keeping({LIKES: links.source != 0})
    item = rows_of(rated.with_data(only_dislikes).predict(sources="user0", top_k=10))[1]
    assert np.mean(item % 4 == 2) == 0


def test_return_links_are_promised_rightly_and_shown_apart():
    rng = np.random.default_rng(0)
    source, target = random_pairs(300, 300, 1500)
    back = rng.random(1500) < 0.7
    whole = dataset({"user": 300}, {FOLLOWS: (np.r_[source, target[back]], np.r_[target, source[back]])})
    data = whole.keeping({FOLLOWS: rng.random(len(whole.links[FOLLOWS])) > 0.1})
    model, known = hv.fit(data, options=QUICK), data.links[FOLLOWS]
    unreturned = known.select(known.find(known.target, known.source) < 0)
    asked = [(f"user{b}", f"user{a}") for a, b in zip(*unreturned.ends(), strict=True)]
    missing = np.count_nonzero(whole.links[FOLLOWS].find(unreturned.target, unreturned.source) >= 0)
    assert model.predict_pairs(None, asked).probability.sum() == pytest.approx(missing, rel=0.3)
    figures = model.evaluate(baselines=False, audit=False).relations["follows"]
    assert {row["degree"]: row["mrr"] for row in figures["by_degree"]}["return"] > 0.3
    assert figures["mrr"] < 0.08 and figures["auc"] == pytest.approx(0.5, abs=0.12)  # the other links are noise


@pytest.mark.parametrize("kind", ["cold-target", "cold-source", "random"])
def test_noise_with_attributes_is_chance_and_no_clear_win(kind):
    rng = np.random.default_rng(0)
    features = {name: rng.normal(size=(900, 1)).astype(np.float32) for name in ("user", "item")}
    data = dataset(
        {"user": 900, "item": 900}, {LIKES: random_pairs(900, 900, 2000 if kind == "random" else 5000)}, features
    )
    figures = hv.fit(data, split=hv.SplitConfig(kind), options=QUICK).evaluate(audit=False).relations["likes"]
    assert figures["auc"] == pytest.approx(0.5, abs=0.07)
    assert figures["verdict"]["beaten"] or not figures["verdict"]["clear"]


@pytest.fixture(scope="module")
def skewed():
    """Low rows are popular at both ends, and the last node of each type has no link."""
    rng = np.random.default_rng(0)
    user, item = ((size * rng.random(9000) ** 2).astype(int) for size in (500, 700))
    return hv.fit(dataset({"user": 501, "item": 701}, {LIKES: (user, item)}), options=QUICK)


def test_a_new_node_gets_what_is_popular_from_either_end(skewed):
    users, items = skewed.data.links[LIKES].degrees((501, 701))
    assert list(items[rows_of(skewed.predict(sources="user500"))[1]]) == sorted(items)[:-11:-1]
    assert list(users[rows_of(skewed.predict(targets="item700"))[0]]) == sorted(users)[:-11:-1]


@pytest.mark.parametrize("end", ["sources", "targets"])
def test_a_short_list_heads_every_longer_one_with_the_probabilities_of_its_pairs(skewed, end):
    ids = {end: [f"{'user' if end == 'sources' else 'item'}{at}" for at in range(5, 400, 40)]}
    longest = skewed.predict(top_k=450, **ids)
    for k in (1, 10, 21, 100, 130):
        head = longest[longest["rank"] <= k].reset_index(drop=True)
        pd.testing.assert_frame_equal(skewed.predict(top_k=k, **ids), head, rtol=1e-3, atol=1e-5)
    assert skewed.predict_pairs(None, longest).probability.to_numpy() == pytest.approx(longest.probability, rel=1e-3)


def test_a_given_split_stays_as_given_and_is_asked_from_both_ends():
    source, target = random_pairs(50, 50, 400)
    parts = np.resize([0] * 8 + [1, 2], 400)
    relations = {name: Relation("entity", name, "entity") for name in ("precedes", "follows", "rare", "symmetric")}

    def triples(name, source, target, parts):
        return dataset({"entity": 50}, {relations[name]: (source, target)}, given_part=np.array(parts)).links

    links = {
        **triples("precedes", source, target, parts),
        **triples("follows", target, source, np.roll(parts, 3)),
        **triples("rare", [1, 2], [2, 2], [2, 2]),
        **triples("symmetric", [1, 2, 3, 4], [2, 1, 4, 3], [0, 2, 0, 0]),
    }
    model = hv.fit(hv.Dataset(dataset({"entity": 50}, {}).nodes, links), options=QUICK)
    for relation, given in links.items():
        assert len(model.data.training.links[relation]) == np.sum(given.given_part == Part.TRAIN)
    result = model.evaluate()
    assert result.overall["test_links"] == 40 + 40 + 2 + 1 and result.protocol["both_ends"]
    assert sum(row["links"] for row in result.relations["precedes"]["by_degree"]) == 2 * 40
    assert result.relations["precedes"]["hits@3"] > 0.7  # the mirror was left in, and is learned
    assert any(leak["check"] == "copy" and not leak["removed"] for leak in result.audit)
    assert len(model.predict("rare", 1)) == 50


def visits(days, seed=0):
    """Users stay for five days, and then never come back."""
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(20 * days), 12)
    item = (15 * rng.random(len(user)) ** 2).astype(int) * 6 + user % 6
    return user, item, user / 20 + 5 * rng.random(len(user))


def test_probabilities_hold_for_the_period_that_comes_next():
    user, item, time = visits(50)
    past, coming = time < 40, (time >= 40) & (time < 40 / 0.9)
    sizes = {"user": user[past].max() + 1, "item": 90}
    model = hv.fit(dataset(sizes, {LIKES: (user[past], item[past])}, time=time[past]), options=QUICK)
    top = model.predict(top_k=10)
    source, target = rows_of(top)
    found = np.isin(source * 90 + target, user[coming] * 90 + item[coming])
    assert top.probability.sum() == pytest.approx(found.sum(), rel=0.3)
    assert top.probability[source < 600].sum() < 0.1 * found.sum()
    figures = model.evaluate(baselines=False, audit=False).relations["likes"]
    assert sum(row["links"] for row in figures["by_degree"]) == figures["test_links"]
    assert "new" in [row["degree"] for row in figures["by_degree"]]


def test_probabilities_that_fail_their_check_say_so_in_every_output(hvgae):
    rng = np.random.default_rng(0)
    user, time = rng.integers(300, size=5000), np.arange(5000)
    # Tastes hold until the test period, and are then replaced.
    item = rng.integers(40, size=5000) * 6 + np.where(time < 4400, user, user + 3) % 6
    hv.fit(dataset({"user": 300, "item": 240}, {LIKES: (user, item)}, time=time), "ease").save("run")
    sentence = "The probabilities of 'likes' failed their check"
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        for line in ("predict run --source user1", "predict run --doubtful 1", "explain run user1 item7", "eval run"):
            assert sentence in hvgae(line).output
    hvgae("report run -o report.html")
    assert "failed their check" in Path("report.html").read_text("utf-8")


def test_probabilities_that_hold_raise_no_warning():
    model = hv.fit(planted(600), "ease", targets="likes")
    with warnings.catch_warnings():
        warnings.simplefilter("error", hv.HvgaeWarning)
        assert len(model.predict(top_k=1)) == 600


def test_a_new_user_who_has_only_friends_gets_what_they_like():
    data = planted(users=900, attributes=False)
    newcomers = data.keeping({LIKES: data.links[LIKES].source >= 30})
    top = hv.fit(data, targets="likes").with_data(newcomers).predict(sources=[f"user{at}" for at in range(30)])
    source, target = rows_of(top)
    assert np.mean(source % 6 == target % 6) > 0.85
