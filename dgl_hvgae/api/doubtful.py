"""The known links that the rest of the graph supports least, each scored while it is hidden."""

import warnings

import numpy as np
import pyarrow as pa

from dgl_hvgae.api.answers import Answers, Columns
from dgl_hvgae.api.known_pairs import KnownPairs
from dgl_hvgae.api.scored_graph import ScoredGraph
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.arrays import Mask
from dgl_hvgae.graph.candidates import can_be_missing
from dgl_hvgae.graph.folds import warm_links
from dgl_hvgae.graph.schema import Relation


def doubtful_links(graph: ScoredGraph, relation: Relation, k: int, asked: Mask, columns: Columns) -> pa.Table:
    """The `k` lowest scores among the `asked` links, lowest first."""
    if not graph.model.reads_links:
        raise InputError(
            f"A {graph.fitted.config.model} model keeps its links inside its vectors, so it cannot score one as "
            "if it were unknown. Train the default model for this."
        )
    known = KnownPairs(graph, relation)
    links, folds = known.links, known.link_folds
    asked = asked & can_be_missing(relation, links, *links.ends())
    tables, unjudged = [], 0
    for fold in np.unique(folds[asked]) if asked.any() else [0]:
        blind = known.hiding(fold)
        hidden = links.select(asked & (folds == fold))
        judged = warm_links(blind.data, {relation: hidden})[relation]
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
