"""Several runs on the same test links, with paired intervals of their differences."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from dgl_hvgae.choices import MOST_RANKED_SOURCES
from dgl_hvgae.config import COLD_STARTS
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation.binary_metrics import PairTest
from dgl_hvgae.evaluation.comparable import shared_targets
from dgl_hvgae.evaluation.negatives import Negatives
from dgl_hvgae.evaluation.ranking import Ranking, summarise
from dgl_hvgae.evaluation.result import Comparison
from dgl_hvgae.evaluation.scorecard import Scorecard, overall
from dgl_hvgae.evaluation.verdict import MOST_SENTENCES, SMALLEST_GAP
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation, relation_labels
from dgl_hvgae.scoring.metrics import MAIN_METRIC, RANKING_METRICS
from dgl_hvgae.scoring.queries import HeldOut, Queries, is_triples
from dgl_hvgae.scoring.ranks import rank_answers
from dgl_hvgae.scoring.scorer import Scorer

NEGATIVES = "degree"
CONFIDENCE = 0.95
FEWEST_QUERIES = 10  # a bootstrap of fewer makes chance look certain
TINY = 1e-12


class ComparedRun(NamedTuple):
    model: str
    data: Dataset
    scorer: Callable[[], Scorer]  # makes the scorer that has seen no test link, once the runs are known to match


def compare_runs(
    runs: Mapping[str, ComparedRun], sources: int = MOST_RANKED_SOURCES, both_ends: bool | None = None
) -> Comparison:
    """Ask every run the same queries, and resample those queries alike for all of them."""
    if sources < 1:
        raise InputError(f"sources must be 1 or more; got {sources}.")
    datasets = {name: run.data for name, run in runs.items()}
    targets = shared_targets(datasets)
    held = _shared_test_side(list(datasets.values()), targets, sources)
    if not held.relations():
        raise InputError("The targets that the runs share have no test links.")
    both_ends = is_triples(held.data) if both_ends is None else both_ends
    scorers, labels = {name: run.scorer() for name, run in runs.items()}, relation_labels(held.data.links)
    negatives, cards, query_counts = Negatives(held), {}, {}
    for relation in held.relations():
        queries = held.queries_by_end(relation, both_ends)
        pairs, label = PairTest(negatives, relation, [NEGATIVES]), labels[relation]
        query_counts[label] = sum(_independent_nodes(held, each) for each in queries)
        cards[label] = {
            name: Scorecard(
                summarise(held, [(each, rank_answers(scorer, each)) for each in queries]),
                pairs.measure(scorer),
                len(held.links(relation)),
            )
            for name, scorer in scorers.items()
        }
    relations = {label: _side_by_side(by_run, query_counts[label]) for label, by_run in cards.items()}
    pooled = {name: overall(by_run[name] for by_run in cards.values()) for name in runs}
    together = _side_by_side(pooled, sum(query_counts.values()))
    return Comparison(
        runs={name: {"model": run.model} for name, run in runs.items()},
        overall=together,
        relations=relations,
        protocol={"split": held.split.config.kind, "negatives": NEGATIVES, "both_ends": both_ends},
        verdict=list(_verdict(together, relations)),
        warnings=list(_caveats(datasets, targets)),
    )


def paired_margins(differences: Floats, draws: Floats) -> Floats:
    """Half-widths of intervals that hold together with the probability `CONFIDENCE`, by the max-t bootstrap.

    `differences` is (pairs, metrics) and `draws` is (pairs, resamples, metrics). With s the deviation of a pair's
    draws, its margin is q·s, where q is that quantile of the largest |draw − difference| / s among the pairs. So
    comparing more runs does not make a chance win more likely.
    """
    deviation = draws.std(axis=1)
    scaled = np.abs(draws - differences[:, None]) / np.maximum(deviation, TINY)[:, None]
    return np.quantile(scaled.max(axis=0), CONFIDENCE, axis=0) * deviation


def _shared_test_side(datasets: Sequence[Dataset], targets: tuple[Relation, ...], sources: int) -> HeldOut:
    sides = []
    for data in datasets:
        assert data.split is not None
        sides.append(HeldOut(replace(data, split=replace(data.split, targets=targets)), Part.TEST, sources))
    held = min(sides, key=lambda side: side.split.config.seed)
    # Runs with other targets have held out other links. A node counts as known where every run knows it.
    held.warm = {name: np.logical_and.reduce([side.warm[name] for side in sides]) for name in held.warm}
    return held


def _independent_nodes(held: HeldOut, queries: Queries) -> int:
    """How many nodes the figures rest on. A cold start may hold out fewer answers than there are queries."""
    is_cold = held.split.config.kind in COLD_STARTS
    ends = (queries.query, queries.answer) if is_cold else (queries.query,)
    return min(len(np.unique(end[queries.in_headline])) for end in ends)


def _side_by_side(cards: Mapping[str, Scorecard], queries: int) -> dict[str, Any]:
    """The runs from best to worst, and the lead of each over every later one."""
    names = sorted(cards, key=lambda name: -cards[name].ranking.figures[MAIN_METRIC])
    return {
        "test_links": cards[names[0]].test_links,
        "queries": queries,
        "runs": {name: cards[name].to_dict() for name in names},
        "differences": list(_differences({name: cards[name].ranking for name in names}, queries >= FEWEST_QUERIES)),
    }


def _differences(rankings: Mapping[str, Ranking], can_be_clear: bool) -> Iterator[dict[str, Any]]:
    pairs = list(combinations(rankings, 2))
    figures = {name: np.array(list(ranking.figures.values())) for name, ranking in rankings.items()}
    gaps = np.array([figures[run] - figures[other] for run, other in pairs])
    draws = np.array([rankings[run].resampled - rankings[other].resampled for run, other in pairs])
    for (run, other), *columns in zip(pairs, gaps.tolist(), paired_margins(gaps, draws).tolist(), strict=True):
        by_metric = {
            metric: {
                "difference": gap,
                "interval": [gap - margin, gap + margin],
                "clear": can_be_clear and abs(gap) > max(margin, SMALLEST_GAP),
            }
            for metric, gap, margin in zip(RANKING_METRICS, *columns, strict=True)
        }
        yield {"run": run, "against": other, **by_metric}


def _verdict(together: Mapping[str, Any], relations: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """The best run against each other one: overall, and on each relation where they are few."""
    places = {f"On '{label}'": found for label, found in relations.items()}
    if len(relations) > 1:
        is_brief = len(relations) * (len(together["runs"]) - 1) <= MOST_SENTENCES
        places = {"Overall": together, **(places if is_brief else {})}
    for place, found in places.items():
        for pair in found["differences"][: len(found["runs"]) - 1]:
            run, other = pair["run"], pair["against"]
            ours, theirs = (found["runs"][name][MAIN_METRIC] for name in (run, other))
            unclear = f"there is no clear difference between '{run}' and '{other}'"
            outcome = f"'{run}' beats '{other}'" if pair[MAIN_METRIC]["clear"] else unclear
            reason = ", from too few nodes to tell" if found["queries"] < FEWEST_QUERIES else ""
            yield f"{place}, {outcome}: {MAIN_METRIC.upper()} is {ours:.3f} against {theirs:.3f}{reason}."


def _caveats(datasets: Mapping[str, Dataset], targets: Sequence[Relation]) -> Iterator[str]:
    for name, data in datasets.items():
        labels = relation_labels(data.links)
        if others := [f"'{labels[target]}'" for target in data.targets if target not in targets]:
            shown = ", ".join(others[:5]) + (", ..." if len(others) > 5 else "")
            yield f"'{name}' also predicts {shown}. Those are not compared, and it trained on only part of them."
    shares = {data.split.config.validation for data in datasets.values() if data.split}
    if len(shares) > 1:
        yield "The runs have different validation shares, so they were trained on different links."
