"""How two nodes are related: the same pair, scored under every relation that could link it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dgl_hvgae.api.answers import Answers, Columns
from dgl_hvgae.api.ids import node_rows, rows_by_type
from dgl_hvgae.api.scored_graph import ScoredGraph
from dgl_hvgae.config import check_choice
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation, relation_labels


class Triple(NamedTuple):
    source: int
    relation: Relation
    target: int


def fitting_triples(
    data: Dataset, relations: Sequence[Relation], ids: Sequence[Any], types: Sequence[str | None]
) -> list[Triple]:
    """Every way in which one of `relations` could link two nodes, in either direction. An undirected one comes once.

    An id that several types have is read so that a relation leads from the first node to the second.
    """
    first, second = (_readings(data, *node) for node in zip(ids, types, strict=True))
    ends = list(dict.fromkeys(relation.ends() for relation in relations))
    readings = [(one, other) for one, other in ends if one in first and other in second] or [
        (one, other) for other, one in ends if one in first and other in second
    ]
    if not readings:
        raise InputError(
            f"The model predicts no relation between {' or '.join(first)} and {' or '.join(second)}. "
            f"It predicts {', '.join(f'{one} → {other}' for one, other in ends)}."
        )
    if len(readings) > 1:
        raise InputError(
            f"The ids {str(ids[0])!r} and {str(ids[1])!r} could be "
            f"{', or '.join(f'{one} and {other}' for one, other in readings)}. "
            "Name their types with --source-type and --target-type."
        )
    [(one, other)] = readings
    if one == other and first[one] == second[other]:
        raise InputError(f"A node is never suggested for itself; got {str(ids[0])!r} at both ends.")
    forward = [Triple(first[one], each, second[other]) for each in relations if each.ends() == (one, other)]
    backward = [Triple(second[other], each, first[one]) for each in relations if each.ends() == (other, one)]
    return forward + [triple for triple in backward if data.links[triple.relation].directed]


def rank_triples(
    graph: ScoredGraph, triples: Sequence[Triple], top_k: int | None, columns: Columns
) -> tuple[pa.Table, list[Relation]]:
    """The rows of the `top_k` most probable triples, as `predict_pairs` gives them, and the relation of each."""
    plain = replace(columns, why=False, intervals=False)
    rows = [_row(graph, triple, plain) for triple in triples]
    order = np.argsort([-row["probability"][0].as_py() for row in rows], kind="stable")[:top_k]
    # Reasons and intervals cost far more than a score, so only the rows that stay get them.
    kept = [rows[at] if columns == plain else _row(graph, triples[at], columns) for at in order]
    table, relations = pa.concat_tables(kept, promote_options="default"), [triples[at].relation for at in order]
    labels = relation_labels(graph.data.links)
    table = table.set_column(table.column_names.index("rank"), "rank", pa.array(np.arange(1, len(table) + 1)))
    table = table.add_column(1, "relation", pa.array([labels[relation] for relation in relations]))
    if "known_negative" in table.column_names:
        at = table.column_names.index("known_negative")
        table = table.set_column(at, "known_negative", table[at].fill_null(False))
    if len(graph.data.nodes) > 1:
        for end in ("source_type", "target_type"):
            table = table.append_column(end, pa.array([getattr(relation, end) for relation in relations]))
    return table, relations


def _row(graph: ScoredGraph, triple: Triple, columns: Columns) -> pa.Table:
    return next(Answers(graph, triple.relation, columns).pairs(np.array([triple.source]), np.array([triple.target])))


def _readings(data: Dataset, node: Any, node_type: str | None) -> dict[str, int]:
    """The node's row in each type that has its id."""
    if node_type is not None:
        check_choice("node type", node_type, list(data.nodes))
        return {node_type: node_rows(data, node_type, [node]).item()}
    return rows_by_type(data, node)
