"""The whole evaluation of one scorer on a split's test links."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dgl_hvgae.calibration.checks import TopK, check_promises
from dgl_hvgae.calibration.diagnostics import CalibrationDiagnostics
from dgl_hvgae.calibration.probabilities import Calibration
from dgl_hvgae.calibration.uncertainty import Samples
from dgl_hvgae.choices import MOST_RANKED_SOURCES, NEGATIVE_KINDS
from dgl_hvgae.config import check_choice
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation.audit import find_leaks
from dgl_hvgae.evaluation.binary_metrics import PairTest
from dgl_hvgae.evaluation.negatives import Negatives
from dgl_hvgae.evaluation.ranking import Ranked, by_degree, summarise, unseen_as_misses
from dgl_hvgae.evaluation.result import Evaluation
from dgl_hvgae.evaluation.scorecard import UNSEEN_AS_MISSES, Scorecard, overall
from dgl_hvgae.evaluation.verdict import losses, summary, verdict
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.baselines.methods import METHODS
from dgl_hvgae.models.baselines.simple import tune
from dgl_hvgae.scoring.product import ProductScorer
from dgl_hvgae.scoring.queries import HeldOut, Queries, is_triples, largest_targets
from dgl_hvgae.scoring.ranks import rank_answers
from dgl_hvgae.scoring.scorer import Scorer

SIDE_BY_SIDE = ("degree", "typed", "hard")
CHECK_FIELDS = "calibration", "reverse_calibration"


def evaluate(
    data: Dataset,
    scorer: Scorer,
    *,
    negatives: str | None = None,
    baselines: bool = True,
    audit: bool = True,
    sources: int = MOST_RANKED_SOURCES,
    both_ends: bool | None = None,
    pooled: bool = False,
    calibration: Calibration | None = None,
    samples: Samples | None = None,
) -> Evaluation:
    """Judge `scorer`, which has seen `data.before_test` at most, on the test links of `data`.

    Args:
        negatives: the kind behind the headline `auc` and `ap`; degree-matched by default.
        baselines: off, only the model's headline figures, their breakdown and the promises of `calibration` are
            measured. They are the same either way.
        audit: whether to look for leaks.
        sources: how many query nodes of a relation are ranked at most.
        both_ends: whether each link is also asked from its target's end; by default, where the data is triples.
        pooled: whether the targets of a bundle share one small sample of queries, as in the figures of `train`.
        calibration: to check its probabilities, answer sets and uncertainty.
        samples: draws scorers from the posterior, to check what their spread tells.
    """
    headline = negatives or SIDE_BY_SIDE[0]
    check_choice("negatives", headline, NEGATIVE_KINDS)
    if sources < 1:
        raise InputError(f"sources must be 1 or more; got {sources}.")
    held, labels = HeldOut(data, Part.TEST, sources, pooled), relation_labels(data.links)
    has_negatives = any(len(held.links(relation).known_negatives()) for relation in data.targets)
    kinds = list(dict.fromkeys([headline, *(SIDE_BY_SIDE if baselines else ()), *["known"] * has_negatives]))
    both_ends = is_triples(data) if both_ends is None else both_ends
    sampler, task, largest = Negatives(held), Task.of(data) if baselines else None, largest_targets(data, data.targets)

    cards: dict[str, Scorecard] = {}
    peers: dict[str, dict[str, Scorecard]] = defaultdict(dict)
    for relation in held.relations():
        label, pairs = labels[relation], PairTest(sampler, relation, kinds)
        queries = held.queries_by_end(relation, both_ends)
        tops = [TopK(each) for each in queries]
        ranked = [(top.queries, rank_answers(scorer, top.queries, top.note)) for top in tops]
        card = cards[label] = _model_card(held, scorer, ranked, pairs)
        if calibration:
            card.details.update(_checks(held, scorer, calibration, tops, label))
        if calibration and baselines:
            diagnostics = CalibrationDiagnostics(held, scorer, calibration, tops[0])
            card.details["answer_sets"] = diagnostics.answer_sets(ranked[0][1])
            card.details["uncertainty"] = diagnostics.uncertainty(samples if relation in largest else None)
        if task:
            for name, peer in _baseline_cards(held, task, queries, pairs):
                peers[name][label] = peer
            rankings = {METHODS[name].title: found[label].ranking for name, found in peers.items() if label in found}
            card.details["verdict"] = verdict(label, card.ranking, rankings)

    leaks = list(find_leaks(held)) if audit else None
    verdicts = [card.details["verdict"] for card in cards.values()] if baselines else []
    checks = [card.details[name] for card in cards.values() for name in CHECK_FIELDS if name in card.details]
    failures = [text for check in checks for text in check["failures"]]
    unremoved = [leak["message"] for leak in leaks or () if not leak["removed"]]
    return Evaluation(
        **_figures(cards),
        protocol={
            "split": held.split.config.kind,
            "seed": held.split.config.seed,
            "negatives": headline,
            "both_ends": both_ends,
            "cutoffs": held.split.cutoffs and list(held.split.cutoffs),
        },
        baselines={name: {"title": METHODS[name].title, **_figures(found)} for name, found in peers.items()},
        verdict=[*summary(verdicts), *_at_most_a_few(failures)],
        warnings=[*losses(verdicts), *failures, *unremoved, *_caveats(cards)],
        audit=leaks,
    )


def _checks(
    held: HeldOut, scorer: Scorer, calibration: Calibration, tops: Sequence[TopK], label: str
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The check of each end that has a calibration. `tops` are the lists of the ends that were ranked."""
    relation = tops[0].queries.relation
    yield CHECK_FIELDS[0], check_promises(held, scorer, calibration, tops[0], label)
    if from_target := calibration.reversed(relation):
        top = tops[1] if len(tops) > 1 else TopK.of(scorer, held.queries(relation, reverse=True))
        yield CHECK_FIELDS[1], check_promises(held, scorer, from_target, top, label)


def _model_card(held: HeldOut, scorer: Scorer, ranked: Ranked, pairs: PairTest) -> Scorecard:
    queries = ranked[0][0]
    relation, links = queries.relation, held.links(queries.relation)
    details: dict[str, Any] = {
        "unseen_links": len(links) - int(held.is_warm(relation, *links.ends()).sum()),
        "return_links": int(held.is_return(relation, *links.ends()).sum()),
        "known_negatives": len(links.known_negatives()),
        "split": "time" if relation in held.split.by_time else held.split.config.kind,
        "sources": len(held.sources(relation)),
        "ranked_sources": len(queries.nodes),
        "candidates": queries.exclude.shape[1],
        "auc_links": len(pairs.links[0]),
        "by_degree": by_degree(held, ranked),
    }
    if held.split.config.kind == "given":
        details[UNSEEN_AS_MISSES] = unseen_as_misses(held, ranked)
    return Scorecard(summarise(held, ranked), pairs.measure(scorer), len(links), details)


def _baseline_cards(
    held: HeldOut, task: Task, queries: Sequence[Queries], pairs: PairTest
) -> Iterator[tuple[str, Scorecard]]:
    relation = queries[0].relation
    for name, method in METHODS.items():
        if not method.is_compared(task.data, relation):
            continue
        tuned, scorer = tune(method, task, relation)
        if scorer is None or held.evidence is not task.data:
            scorer = ProductScorer(method.factors(held.evidence, relation, *tuned))
        ranking = summarise(held, [(each, rank_answers(scorer, each)) for each in queries])
        yield name, Scorecard(ranking, pairs.measure(scorer), len(held.links(relation)), {"setting": tuned.setting})


def _figures(cards: Mapping[str, Scorecard]) -> dict[str, Any]:
    relations = {label: card.to_dict() for label, card in cards.items()}
    return {"overall": overall(cards.values()).to_dict(), "relations": relations}


def _at_most_a_few(failures: list[str]) -> list[str]:
    if len(failures) <= 3:
        return failures
    return [f"The probabilities failed {len(failures)} of their checks on the test links."]


def _caveats(cards: Mapping[str, Scorecard]) -> Iterator[str]:
    for label, card in cards.items():
        if card.details["unseen_links"] == card.test_links:
            yield (
                f"Every test link of '{label}' has an end with no training link and no attributes, so nothing tells "
                f"such nodes apart. Give them attributes or other relations, or choose another split."
            )
