"""Tiny, dense, looped and lopsided graphs under every split give whole, finite figures."""

import json
import warnings
from dataclasses import replace

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dgl_hvgae.calibration.probabilities import calibrate
from dgl_hvgae.config import SPLIT_KINDS, SplitConfig
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation import evaluate
from dgl_hvgae.graph.candidates import excluded_pairs
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.scoring.generation import draw_dataset
from dgl_hvgae.scoring.inner_product import InnerProductScorer
from tests.graphs import FOLLOWS, LIKES, dataset

sizes = st.sampled_from([1, 2, 5, 40, 150])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(SPLIT_KINDS), sizes, sizes, st.sampled_from([4, 12, 400]), st.integers(0, 999))
def test_figures_and_probabilities_are_finite(kind, users, items, count, seed):
    rng, counts = np.random.default_rng(seed), {"user": users, "item": items}
    edges = {own: [rng.integers(counts[end], size=count) for end in own.ends()] for own in (LIKES, FOLLOWS)}
    columns = {"time": rng.integers(30, size=count), "given_part": rng.integers(3, size=count)}
    features = {"item": rng.integers(2, size=(items, 2)).astype(np.float32)} if seed % 2 else None
    try:
        data = split_dataset(dataset(counts, edges, features, directed=seed % 3 > 0, **columns), SplitConfig(kind))
    except InputError:
        assume(False)
    scorer = InnerProductScorer({name: rng.normal(size=(size, 2)).round(seed % 5) for name, size in counts.items()})
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        calibration = calibrate(data, scorer)
        result = evaluate(data, scorer, negatives="any", calibration=calibration, samples=lambda n: [scorer] * n)
        json.dumps([result.to_dict(), calibration.to_dict()], allow_nan=False)
        assert "NDCG@20" in str(result)
        drawn = draw_dataset(data, scorer, data.targets, calibration.preference)
        for relation in data.targets:
            assert 0 < len(drawn.links[relation]) <= len(data.links[relation])
            scores = scorer.rows(relation, np.arange(users), excluded_pairs(data, relation))
            context = calibration.context(relation, data, scorer, np.arange(users))
            probability = calibration.probability(relation, scores, context)
            assert np.all((probability >= 0) & (probability <= 1))


class TwoSidedScorer(InnerProductScorer):
    def scores_from_query(self, relation):
        return True


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(SPLIT_KINDS), sizes, sizes, st.integers(0, 999))
def test_every_member_of_a_bundle_gets_finite_probabilities_from_both_ends(kind, users, items, seed):
    rng, counts = np.random.default_rng(seed), {"user": users, "item": items}
    ends, links = (LIKES, FOLLOWS)[seed % 2], {}
    for at, count in enumerate([1, 2, 3, 8, 30, 300]):
        edges = {ends._replace(name=f"r{at}"): [rng.integers(counts[end], size=count) for end in ends.ends()]}
        columns = {"time": rng.integers(30, size=count), "given_part": rng.integers(3, size=count)}
        data = dataset(counts, edges, directed=at != 4, **columns)
        links |= data.links
    try:
        data = split_dataset(replace(data, links=links), SplitConfig(kind))
    except InputError:
        assume(False)
    scorer = TwoSidedScorer({name: rng.normal(size=(size, 2)).round(seed % 5) for name, size in counts.items()})
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        calibration = calibrate(data, scorer)
        result = evaluate(data, scorer, baselines=False, audit=False, pooled=True, calibration=calibration)
        json.dumps([result.to_dict(), calibration.to_dict()], allow_nan=False)
        for relation in data.targets:
            for end in [calibration, calibration.reversed(relation)][: 1 + data.links[relation].directed]:
                nodes = np.arange(data.shape(relation)[end.reverse])
                scores = scorer.rows(relation, nodes, excluded_pairs(data, relation, end.reverse), end.reverse)
                probability = end.probability(relation, scores, end.context(relation, data, scorer, nodes))
                assert np.all((probability >= 0) & (probability <= 1))
