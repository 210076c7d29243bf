"""Categories, lists and free text, as sparse rows of unit length over a vocabulary."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.readers import values
from dgl_hvgae.readers.attributes.column import AttributeColumn, State
from dgl_hvgae.readers.table import TEXT, Table, distinct

VOCABULARY = 10_000
DEFAULT_SEPARATOR = "|"
# These scripts put no spaces between words, so each character is a token.
UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]\pM*)"


def encode_category(column: AttributeColumn, state: State | None) -> tuple[sp.csr_matrix, State]:
    return _encode_items(column, None, state)


def encode_list(column: AttributeColumn, state: State | None) -> tuple[sp.csr_matrix, State]:
    separator = column.options.get("separator", (state or {}).get("separator", DEFAULT_SEPARATOR))
    features, state = _encode_items(column, separator, state)
    return features, {**state, "separator": separator}


def _encode_items(column: AttributeColumn, separator: str | None, state: State | None) -> tuple[sp.csr_matrix, State]:
    items, rows = values.items(column.table, column.name, separator)
    present = values.present_text(Table(pa.table({"item": items}), column.table.label), "item", column.spelling)
    counts, vocabulary = _count(_folded(present), rows, len(column.table), state, least_rows=1)
    return _unit_rows(counts.sign()), {"vocabulary": vocabulary}


def encode_text(column: AttributeColumn, state: State | None) -> tuple[sp.csr_matrix, State]:
    """TF-IDF, with logarithmic counts, over the words that two or more nodes use."""
    text = _folded(values.present_text(column.table, column.name, column.spelling))
    spaced = pc.replace_substring_regex(pc.replace_substring_regex(text, UNSPACED, r" \1 "), r"[^\pL\pN\pM]+", " ")
    words = pc.split_pattern(spaced, " ").combine_chunks()
    tokens = pa.chunked_array([words.flatten()])
    counts, vocabulary = _count(tokens, values.parent_rows(words), len(text), state, least_rows=2)
    if state is None:
        rarity = np.log((1 + len(text)) / (1 + counts.getnnz(axis=0))) + 1
        state = {"vocabulary": vocabulary, "idf": rarity.round(4).tolist()}
    counts.data = (1 + np.log(counts.data)) * np.array(state["idf"])[counts.indices]
    return _unit_rows(counts), state


def _folded(text: pa.ChunkedArray) -> pa.ChunkedArray:
    # Not NFKC, whose result depends on pyarrow's release: a run stores the vocabulary.
    return pc.utf8_lower(pc.utf8_normalize(text, "NFKD"))


def _count(
    tokens: pa.ChunkedArray, rows: Ints, row_count: int, state: State | None, least_rows: int
) -> tuple[sp.csr_matrix, list[str]]:
    """Rows by vocabulary. A new vocabulary holds the tokens that most rows use."""
    seen, codes = distinct(tokens)
    counts = sp.csr_matrix((np.ones(len(codes)), (rows, codes)), shape=(row_count, len(seen)))
    if state is None:
        uses = pa.table({"token": seen, "rows": counts.getnnz(axis=0)})
        uses = uses.filter((pc.field("rows") >= least_rows) & (pc.field("token") != ""))
        state = {
            "vocabulary": uses.sort_by([("rows", "descending"), ("token", "ascending")])["token"][
                :VOCABULARY
            ].to_pylist()
        }
    vocabulary = state["vocabulary"]
    position = pc.index_in(seen, pa.array(vocabulary, TEXT)).fill_null(-1).to_numpy()
    known = np.flatnonzero(position >= 0)
    chooser = sp.csr_matrix((np.ones(len(known)), (known, position[known])), shape=(len(seen), len(vocabulary)))
    return (counts @ chooser).sorted_indices(), vocabulary


def _unit_rows(matrix: sp.csr_matrix) -> sp.csr_matrix:
    lengths = np.sqrt(np.asarray(matrix.multiply(matrix).sum(axis=1))).ravel()
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix
