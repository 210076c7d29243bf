"""The whole evaluation of one scorer on a split's test links."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from dgl_hvgae.calibration.diagnostics import Leaders, Trust
from dgl_hvgae.calibration.probabilities import Calibration
from dgl_hvgae.calibration.uncertainty import Samples
from dgl_hvgae.choices import MOST_RANKED_SOURCES, NEGATIVE_KINDS
from dgl_hvgae.config import check_choice
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation.audit import find_leaks
from dgl_hvgae.evaluation.baselines import BASELINES, Tuner
from dgl_hvgae.evaluation.binary_metrics import PairTest
from dgl_hvgae.evaluation.negatives import Negatives
from dgl_hvgae.evaluation.ranking import by_degree, summarise
from dgl_hvgae.evaluation.result import Evaluation
from dgl_hvgae.evaluation.scorecard import Scorecard, overall
from dgl_hvgae.evaluation.verdict import summary, verdict
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.scoring.queries import HeldOut, Queries, largest_targets, source_degrees
from dgl_hvgae.scoring.ranks import rank_answers
from dgl_hvgae.scoring.scorer import Scorer

SIDE_BY_SIDE = ("typed", "degree", "hard")


def evaluate(
    data: Dataset,
    scorer: Scorer,
    *,
    negatives: str | None = None,
    baselines: bool = True,
    audit: bool = True,
    sources: int = MOST_RANKED_SOURCES,
    calibration: Calibration | None = None,
    samples: Samples | None = None,
) -> Evaluation:
    """Judge `scorer`, which has seen `data.training` only, on the test links of `data`.

    Args:
        negatives: the kind behind the headline `auc` and `ap`; typed by default.
        baselines: off, only the model's headline figures and its breakdown are measured. They are the same either way.
        audit: whether to look for leaks.
        sources: how many sources of a relation are ranked at most.
        calibration: to check its probabilities, answer sets and uncertainty.
        samples: draws scorers from the posterior, to check what their spread tells.
    """
    assert data.split is not None
    headline = negatives or SIDE_BY_SIDE[0]
    check_choice("negatives", headline, NEGATIVE_KINDS)
    if sources < 1:
        raise InputError(f"sources must be 1 or more; got {sources}.")
    kinds = list(dict.fromkeys([headline, *(SIDE_BY_SIDE if baselines else ())]))
    held, labels = HeldOut(data, Part.TEST, sources), relation_labels(data.links)
    drawer, tuner, largest = Negatives(held), Tuner(data) if baselines else None, largest_targets(data)

    cards: dict[str, Scorecard] = {}
    peers: dict[str, dict[str, Scorecard]] = defaultdict(dict)
    for relation in data.targets:
        label, queries, pairs = labels[relation], held.queries(relation), PairTest(drawer, relation, kinds)
        checked = calibration if baselines else None
        card = cards[label] = _model_card(
            held, scorer, queries, pairs, checked, samples if relation in largest else None
        )
        if tuner:
            for name, peer in _baseline_cards(held, tuner, queries, pairs):
                peers[name][label] = peer
            rivals = {BASELINES[name].title: own[label].ranking for name, own in peers.items() if label in own}
            card.details["verdict"] = verdict(label, card.ranking, rivals)

    leaks = list(find_leaks(held)) if audit else None
    verdicts = [card.details["verdict"] for card in cards.values()] if baselines else []
    losses = summary([own for own in verdicts if own["beaten"]], len(verdicts))
    return Evaluation(
        **_figures(cards),
        protocol={"split": data.split.config.kind, "seed": data.split.config.seed, "negatives": headline},
        baselines={name: {"title": BASELINES[name].title, **_figures(own)} for name, own in peers.items()},
        verdict=summary(verdicts, len(verdicts)),
        warnings=[*losses, *(leak["message"] for leak in leaks or () if not leak["removed"]), *_caveats(cards)],
        audit=leaks,
    )


def _model_card(
    held: HeldOut,
    scorer: Scorer,
    queries: Queries,
    pairs: PairTest,
    calibration: Calibration | None,
    samples: Samples | None,
) -> Scorecard:
    relation, top = queries.relation, Leaders(queries)
    ranks = rank_answers(scorer, queries, top.note if calibration else None)
    links = held.links(relation)
    details: dict[str, Any] = {
        "unseen_links": len(links) - int(held.is_seen(relation, links.source, links.target).sum()),
        "sources": len(held.sources(relation)),
        "ranked_sources": len(queries.nodes),
        "candidates": queries.exclude.shape[1],
        "auc_links": len(pairs.links[0]),
        "by_degree": by_degree(queries, ranks, source_degrees(held.data.training, relation)),
    }
    if calibration:
        trust = Trust(held, scorer, calibration, queries, top)
        details |= {
            "calibration": trust.promises(),
            "answer_sets": trust.answer_sets(ranks),
            "uncertainty": trust.uncertainty(samples),
        }
    return Scorecard(summarise(held, queries, ranks), pairs.measure(scorer), len(links), details)


def _baseline_cards(held: HeldOut, tuner: Tuner, queries: Queries, pairs: PairTest) -> Iterator[tuple[str, Scorecard]]:
    test_links = len(held.links(queries.relation))
    for name in BASELINES:
        if fitted := tuner.fit(name, queries.relation):
            scorer, setting = fitted
            ranking = summarise(held, queries, rank_answers(scorer, queries))
            yield name, Scorecard(ranking, pairs.measure(scorer), test_links, {"setting": setting})


def _figures(cards: Mapping[str, Scorecard]) -> dict[str, Any]:
    relations = {label: card.to_dict() for label, card in cards.items()}
    return {"overall": overall(cards.values()).to_dict(), "relations": relations}


def _caveats(cards: Mapping[str, Scorecard]) -> Iterator[str]:
    for label, card in cards.items():
        if card.details["unseen_links"] == card.test_links:
            yield (
                f"Every test link of '{label}' has an end with no training link and no attributes, so nothing tells "
                f"such nodes apart. Give them attributes or other relations, or choose another split."
            )
