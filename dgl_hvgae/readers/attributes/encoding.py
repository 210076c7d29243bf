"""The kinds of attribute, and a node table's attributes as one matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Features, Mask
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.readers.attributes import numeric, sentences, tokens
from dgl_hvgae.readers.attributes.column import AttributeColumn, AttributeEncoder
from dgl_hvgae.readers.table import Table, counted
from dgl_hvgae.readers.values import Spelling

ENCODERS = {
    "number": AttributeEncoder(numeric.encode_number),
    "date": AttributeEncoder(numeric.encode_date),
    "vector": AttributeEncoder(numeric.encode_vector, ("file",)),
    "category": AttributeEncoder(tokens.encode_category),
    "list": AttributeEncoder(tokens.encode_list, ("separator",)),
    "text": AttributeEncoder(tokens.encode_text),
    "sentences": AttributeEncoder(sentences.encode_sentences, ("model",)),
}
ENCODING_VERSION = 1
DENSE_SHARE = 0.2


@dataclass(frozen=True)
class Attribute:
    column: str
    kind: str
    options: Mapping[str, str] = field(default_factory=dict)


class Encoded(NamedTuple):
    features: Features | None
    encoding: Mapping[str, Any] | None
    notes: list[str]


def saved_attributes(encoding: Mapping[str, Any], current: Sequence[Attribute]) -> list[Attribute]:
    """The attributes that `encoding` was fitted to, with the options that the newer description gives them."""
    if encoding.get("version") != ENCODING_VERSION:
        raise InputError("The run's attributes were encoded by a newer release of hvgae. Upgrade it.")
    options = {attribute.column: attribute.options for attribute in current}
    return [
        Attribute(saved["column"], saved["kind"], options.get(saved["column"], {})) for saved in encoding["columns"]
    ]


def encode_attributes(
    table: Table, attributes: Sequence[Attribute], spelling: Spelling, saved: Mapping[str, Any] | None = None
) -> Encoded:
    """With `saved`, an earlier result's `encoding` for the same attributes, nothing is fitted."""
    blocks, columns, gaps = [], [], []
    for position, attribute in enumerate(attributes):
        column = AttributeColumn(table, attribute.column, spelling, attribute.options)
        block, state = ENCODERS[attribute.kind].encode(column, saved["columns"][position]["state"] if saved else None)
        blocks.append(block)
        columns.append({"column": attribute.column, "kind": attribute.kind, "width": block.shape[1], "state": state})
        if sp.issparse(block) and (empty := np.count_nonzero(block.getnnz(axis=1) == 0)):
            gaps.append(f"{attribute.column!r} in {counted(empty, 'row')}")
    problem = "some cells give no features, as they are empty or hold only rare or new words and values"
    notes = [f"{table.label}: {problem}: {', '.join(gaps)}."] if gaps else []
    if not sum(block.shape[1] for block in blocks):
        return Encoded(None, None, notes)
    return Encoded(_side_by_side(blocks), {"version": ENCODING_VERSION, "columns": columns}, notes)


def without_words_of(nodes: Nodes, is_removed: Mask) -> Mapping[str, Any] | None:
    """The nodes' encoding without the words and values that only the removed ones have, such as their names."""
    if nodes.features is None or "columns" not in (encoding := nodes.encoding or {}):
        return nodes.encoding
    uses = [np.ravel((features != 0).sum(axis=0)) for features in (nodes.features[is_removed], nodes.features)]
    columns, is_theirs = [], (uses[0] > 0) & (uses[0] == uses[1])
    for column in encoding["columns"]:
        theirs, is_theirs = np.split(is_theirs, [column["width"]])
        if "vocabulary" in (state := column["state"]):
            words = [f"(removed {at})" if theirs[at] else word for at, word in enumerate(state["vocabulary"])]
            column = {**column, "state": {**state, "vocabulary": words}}
        columns.append(column)
    return {**encoding, "columns": columns}


def _side_by_side(blocks: list[Features]) -> Features:
    # `size` counts the stored entries of a sparse matrix.
    if sum(block.size for block in blocks) < DENSE_SHARE * sum(np.prod(block.shape) for block in blocks):
        return sp.hstack([sp.csr_matrix(block) for block in blocks], format="csr", dtype=np.float32)
    return np.hstack([block.toarray() if sp.issparse(block) else block for block in blocks], dtype=np.float32)
