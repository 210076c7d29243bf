"""What a knowledge graph costs outside the model, and whether its probabilities hold from both ends.

    python -m perf.many_relations SOURCE

SOURCE is a knowledge graph with its own split. A crude scorer that works from the asking end stands in for the model.
It is given nine tenths of the training triples, and is asked for the rest from both ends.
"""

import argparse
import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.api.trained import TrainedModel
from dgl_hvgae.calibration.checks import BAND_EDGES
from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.candidates import DEFAULT_MISSING_SHARE
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.baselines.simple import SimpleModel
from dgl_hvgae.scoring.scorer import Scorer, without

SPENT = {"queries": 0.0, "seconds": 0.0}  # by the scorer
CHECKED_NODES = 20  # of each relation, end and kind of node


class NeighbourScorer(Scorer):
    """The log of a candidate's share of the relation's links, plus a term for two-step walks from the asking node."""

    def __init__(self, data: hv.Dataset) -> None:
        links = sum(map(data.adjacency, data.links))
        self.links = sp.csr_matrix(links + links.T).sign()
        self.damped = sp.csr_matrix(sp.diags(1 / (1 + self.links.getnnz(axis=1))) @ self.links, dtype=np.float32)
        self.degrees = cache(lambda relation: data.links[relation].degrees(data.shape(relation)))

    def scores_from_query(self, relation: Relation) -> bool:
        return True

    def pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        return self.candidate_scores(relation, source, target, False)

    def pairs_from_target(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        return self.candidate_scores(relation, target, source, True)

    def candidate_scores(self, relation: Relation, nodes: Ints, candidates: Ints, reverse: bool) -> Floats:
        distinct, row = np.unique(nodes, return_inverse=True)
        return self._scores(relation, distinct, reverse)[row, candidates]

    def rows(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool = False) -> Floats:
        return without(self._scores(relation, nodes, reverse), exclude)

    def _scores(self, relation: Relation, nodes: Ints, reverse: bool) -> Floats:
        start, degrees = time.process_time(), self.degrees(relation)[not reverse] + 0.01
        walks = self.links[nodes] @ self.damped
        walks.data = np.log1p(30 * walks.data)
        scores = walks.toarray() + np.log(degrees / degrees.sum()).astype(np.float32)
        SPENT["queries"] += len(nodes)
        SPENT["seconds"] += time.process_time() - start
        return scores


class NeighbourModel(SimpleModel):
    def scorer(self, data: hv.Dataset) -> Scorer:
        return NeighbourScorer(data)


def report(step: str, start: float) -> None:
    outside = time.process_time() - start - SPENT["seconds"]
    print(f"{step}: {SPENT['queries']:,.0f} queries, {outside:.2f} CPU seconds outside the scorer")
    SPENT.update(queries=0, seconds=0)


def ask(model: TrainedModel, relation: Relation, nodes: Ints, reverse: bool, top_k: int) -> pd.DataFrame:
    ids = model.data.nodes[relation.source_type].ids.take(nodes).to_pylist()
    return model.predict(relation.name, top_k, **{"targets" if reverse else "sources": ids})


def check_promises(model: TrainedModel, missing: Mapping[Relation, Links], reverse: bool) -> None:
    """Links promised and found in the top 20, by band, from the nodes that lack a link and a sample of the others."""
    rng, totals = np.random.default_rng(0), np.zeros((2, len(BAND_EDGES) - 1))
    [nodes] = model.data.nodes.values()
    for relation in model.targets:
        kinds = 1 * (model.data.links[relation].degrees(model.data.shape(relation))[reverse] > 0)
        kinds[missing[relation].both_ways()[reverse]] = 2
        for group in filter(len, (np.flatnonzero(kinds == kind) for kind in range(3))):
            chosen = rng.permutation(group)[:CHECKED_NODES]
            rows = ask(model, relation, chosen, reverse, 20)
            is_found = missing[relation].find(nodes.rows(rows.source), nodes.rows(rows.target)) >= 0
            band = np.digitize(rows.probability, BAND_EDGES[1:-1])
            for total, values in zip(totals, (rows.probability, is_found), strict=True):
                total += np.bincount(band, values, len(total)) * len(group) / len(chosen)
    bands = ", ".join(f"{promised:,.0f} / {found:,.0f}" for promised, found in totals.T)
    print(
        f"{'Targets' if reverse else 'Sources'} ask: promised / found {totals[0].sum() / totals[1].sum():.2f} ({bands})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    warnings.simplefilter("ignore", hv.HvgaeWarning)
    given = hv.split_dataset(hv.load_dataset(parser.parse_args().source))
    links = {relation: replace(each, given_part=None) for relation, each in given.training.links.items()}
    rng = np.random.default_rng(0)
    is_kept = {relation: rng.random(len(each)) >= DEFAULT_MISSING_SHARE for relation, each in links.items()}
    missing = {relation: each.select(~is_kept[relation]) for relation, each in links.items()}
    data = hv.split_dataset(replace(given, links=links).keeping(is_kept))
    model = TrainedModel(NeighbourModel("popularity", {}), data, TrainConfig("popularity"), [], {})

    start, calibration = time.process_time(), model.calibration
    report("Headline figures and calibrations", start)
    ends = calibration.relations, calibration.reverse_relations
    print(
        f"Failed checks: {sum(bool(each.failures) for end in ends for each in end.values())} of {sum(map(len, ends))}"
    )
    asked = [(relation, reverse) for relation in data.targets if len(missing[relation]) for reverse in (False, True)]
    start = time.process_time()
    for relation, reverse in asked:
        ask(model, relation, missing[relation].ends()[reverse][:1], reverse, 150)
    report(f"{len(asked)} calls for one node's top 150", start)
    for reverse in (False, True):
        check_promises(model, missing, reverse)


if __name__ == "__main__":
    main()
