"""The whole evaluation of one scorer on a split's test links."""

from dgl_hvgae.config import check_choice
from dgl_hvgae.evaluation.negatives import NEGATIVE_KINDS, Negatives
from dgl_hvgae.evaluation.queries import MOST_SOURCES, HeldOut, source_degrees
from dgl_hvgae.evaluation.ranking import by_degree, summarise
from dgl_hvgae.evaluation.ranks import rank_answers
from dgl_hvgae.evaluation.result import Evaluation
from dgl_hvgae.evaluation.scorecard import Scorecard, overall
from dgl_hvgae.evaluation.separation import PairTest
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.scoring.scorer import Scorer


def evaluate(
    data: Dataset,
    scorer: Scorer,
    *,
    negatives: str | None = None,
    baselines: bool = True,
    audit: bool = True,
    sources: int = MOST_SOURCES,
) -> Evaluation:
    """Judge `scorer`, which has seen `data.training` only, on the test links of `data`."""
    headline = negatives or "typed"
    check_choice("kind of negatives", headline, NEGATIVE_KINDS)
    kinds = list(dict.fromkeys([headline, *(("typed", "degree", "hard") if baselines else ())]))
    held = HeldOut(data, Part.TEST, sources)
    drawer, labels = Negatives(held), relation_labels(data.links)
    cards = {}
    for relation in data.targets:
        queries, pairs = held.queries(relation), PairTest(drawer, relation, kinds)
        ranks = rank_answers(scorer, queries)
        details = {"by_degree": by_degree(queries, ranks, source_degrees(data.training, relation))}
        cards[labels[relation]] = Scorecard(
            summarise(held, queries, ranks), pairs.measure(scorer), len(held.links(relation)), details
        )
    relations = {label: card.to_dict() for label, card in cards.items()}
    return Evaluation(overall(cards.values()).to_dict(), relations, {"negatives": headline})
