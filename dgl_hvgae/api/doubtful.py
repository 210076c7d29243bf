"""The known links that the rest of the graph supports least, each scored while it is hidden."""

import warnings
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dgl_hvgae.api.answers import Answers, Columns
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.arrays import Ints, Mask, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.baselines.table import TableModel

if TYPE_CHECKING:
    from dgl_hvgae.api.predictor import Predictor

FOLDS = 10
MOST_REDRAWS = 30


def doubtful_links(predictor: "Predictor", relation: Relation, k: int, asked: Mask, columns: Columns) -> pa.Table:
    """The `k` lowest scores among the `asked` links, lowest first."""
    if isinstance(predictor.model, TableModel):
        raise InputError(
            f"A {predictor.trained.config.model} model keeps its links inside its vectors, so it cannot score one as "
            "if it were unknown. Train the default model for this."
        )
    links, folds = predictor.data.links[relation], link_folds(predictor.data, relation)
    if relation.within_type:
        asked = asked & (links.source != links.target)
    tables, unjudged = [], 0
    for fold in np.unique(folds[asked]) if asked.any() else [0]:
        blind = predictor.without_links(relation, folds == fold)
        hidden = links.select(asked & (folds == fold))
        has_source, has_target = map(blind.data.is_described, relation.ends())
        judged = hidden.select(has_source[hidden.source] & has_target[hidden.target])
        unjudged += len(hidden) - len(judged)
        scores = blind.scorer.pairs(relation, judged.source, judged.target)
        lowest = np.argsort(scores, kind="stable")[:k]
        answers = Answers(blind, relation, columns)
        tables.append(answers.table(judged.source[lowest], judged.target[lowest], lowest, scores[lowest]))
    if unjudged:
        message = f"Links that were not judged, because an end has no other link and no attributes: {unjudged:,}."
        warnings.warn(message, HvgaeWarning, stacklevel=3)
    table = pa.concat_tables(tables).sort_by("score").slice(0, k)
    return table.set_column(table.column_names.index("rank"), "rank", pa.array(np.arange(1, len(table) + 1)))


def link_folds(data: Dataset, relation: Relation) -> Ints:
    """A random fold for each link, such that no node with several links has them all in one."""
    links, rng = data.links[relation], seeded(0, "doubtful", relation)
    first_target = 0 if relation.within_type else data.shape(relation)[0]
    ends = np.stack([links.source, first_target + links.target]).astype(np.int64)
    degrees, folds = np.bincount(ends.ravel())[ends], rng.permutation(len(links)) % FOLDS
    for _ in range(MOST_REDRAWS):
        cells = ends * FOLDS + folds
        strips_an_end = ((np.bincount(cells.ravel())[cells] == degrees) & (degrees > 1)).any(axis=0)
        if not strips_an_end.any():
            break
        folds[strips_an_end] = rng.integers(FOLDS, size=strips_an_end.sum())
    return folds
