"""Whether probabilities keep their promise on the test links of one relation, band by band."""

from typing import Any

import numpy as np

from dgl_hvgae.calibration.context import CONTEXT_K
from dgl_hvgae.calibration.curve import sigmoid
from dgl_hvgae.calibration.probabilities import Calibration
from dgl_hvgae.calibration.sample import is_promised, sample_idle_sources, source_groups
from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.links import Part
from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.scoring.queries import HeldOut, Queries
from dgl_hvgae.scoring.scorer import Scorer

BAND_EDGES = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0)
# A band fails if it is off by more than this factor, and by more than this many standard deviations of chance.
TOLERATED_FACTOR, TOLERATED_DEVIATIONS = 1.25, 2.5


class TopK:
    """Each query's best `CONTEXT_K` candidates and their scores, noted during the ranking pass."""

    def __init__(self, queries: Queries) -> None:
        self.queries = queries
        self.best = np.empty((len(queries.nodes), CONTEXT_K), np.int32)
        self.scores = np.empty((len(queries.nodes), CONTEXT_K), np.float32)

    @classmethod
    def of(cls, scorer: Scorer, queries: Queries) -> "TopK":
        """The lists of queries that are not ranked."""
        top = cls(queries)
        top.best, top.scores = scorer.top_k(
            queries.relation, queries.nodes, CONTEXT_K, queries.exclude, queries.reverse
        )
        return top

    def note(self, block: slice, rows: Floats) -> None:
        self.best[block], self.scores[block] = best_in_rows(rows, CONTEXT_K)

    def is_hit(self) -> Mask:
        queries = np.repeat(np.arange(len(self.best)), CONTEXT_K)
        return self.queries.is_answer(queries, self.best.ravel()).reshape(self.best.shape)


def chances_of_test_links(held: HeldOut, scorer: Scorer, calibration: Calibration, top: TopK) -> Floats:
    """(Q, CONTEXT_K) the probability that each listed pair is a test link; 0 for one that prediction never meets."""
    relation, nodes = top.queries.relation, top.queries.nodes
    context = calibration.context(relation, held.evidence, scorer, nodes, top.scores)
    tested = len(held.links(relation))
    if relation in held.split.by_time:
        share = tested / (tested + len(held.evidence.links[relation]))
        chance = calibration.probability(relation, top.scores, context, share)
    else:  # validation links are no candidates here, so their part of the odds goes
        share = tested / np.count_nonzero(held.split.parts[relation] != Part.TRAIN)
        chance = sigmoid(calibration.log_odds(relation, top.scores, context) + np.log(share))
    return chance * is_promised(held, top.queries, np.arange(len(nodes))[:, None], top.best)


def check_promises(held: HeldOut, scorer: Scorer, calibration: Calibration, top: TopK, label: str) -> dict[str, Any]:
    """Test links promised and found in the top 20 of every source, those with none to find included."""
    relation, reverse = top.queries.relation, top.queries.reverse
    answered, groups = held.sources(relation, reverse), source_groups(held, relation, reverse)
    sources = np.concatenate(groups)
    lists = [(top, np.full(len(top.best), len(answered) / len(top.best)))]
    if len(idle := np.sort(sources[~np.isin(sources, answered)])):
        nodes, stands_for = sample_idle_sources(held, relation, idle, reverse)
        lists.append((TopK.of(scorer, held.queries(relation, nodes, reverse)), stands_for))
    chance = np.concatenate([chances_of_test_links(held, scorer, calibration, part).ravel() for part, _ in lists])
    is_hit = np.concatenate([part.is_hit().ravel() for part, _ in lists])
    weight = np.concatenate([stands_for for _, stands_for in lists]).repeat(CONTEXT_K)
    # The curve was fitted on fewer links than check it, and their luck is chance too.
    noise = 1 + len(held.links(relation)) / max(len(held.data.held_out(relation, Part.VALIDATION)), 1)
    # New sources have a curve of their own, and may be so many that they would hide the others' failure.
    is_new = np.concatenate([np.isin(part.queries.nodes, groups[1]).repeat(CONTEXT_K) for part, _ in lists])
    bins = [
        {**band, "new_sources": of_new}
        for of_new in (False, True)
        for chosen in [(chance > 0) & (is_new == of_new)]
        for band in check_bands(chance[chosen], is_hit[chosen], weight[chosen], noise)
    ]
    return {
        "promised": float(weight @ chance),
        "found": float(weight @ (is_hit & (chance > 0))),
        "bins": bins,
        "failures": _failures(label, [band for band in bins if band["failed"]], reverse),
    }


def check_bands(chance: Floats, is_hit: Mask, weight: Floats, noise: float) -> list[dict[str, Any]]:
    """Promised and found by band of probability. Chance has `noise` times the variance of independent pairs."""
    band: Ints = np.digitize(chance, BAND_EDGES[1:-1])
    pairs, promised, found = (np.bincount(band, weight * values) for values in (1, chance, is_hit))
    # The larger of the two rates sets the noise, so that one lucky hit in a band of tiny probabilities fails nothing.
    variance = np.maximum(*(np.bincount(band, weight**2 * values) for values in (chance * (1 - chance), is_hit)))
    is_far = (promised > TOLERATED_FACTOR * found) | (found > TOLERATED_FACTOR * promised)
    has_failed = is_far & (np.square(promised - found) > TOLERATED_DEVIATIONS**2 * noise * variance)
    return [
        {
            "from": BAND_EDGES[at],
            "to": BAND_EDGES[at + 1],
            "pairs": round(pairs[at]),
            "promised": promised[at] / pairs[at],
            "found": found[at] / pairs[at],
            "failed": bool(has_failed[at]),
        }
        for at in np.flatnonzero(pairs)
    ]


def _failures(label: str, bands: list[dict[str, Any]], reverse: bool) -> list[str]:
    if not bands:
        return []
    new, end = ("of new targets ", " from the target's end") if reverse else ("of new sources ", "")
    clauses = "; ".join(
        f"pairs {new * band['new_sources']}given {percent(band['promised'])} became links "
        f"{percent(band['found'])} of the time"
        for band in reversed(bands)
    )
    return [f"The probabilities of '{label}'{end} failed their check on the test links: {clauses}."]


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"
