"""Finds nodes by name or id. web/search.js follows the same rules, and a test holds the two together."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.explanation.result import Node
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.ids import TEXT

PLAIN = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i", "ς": "σ"}
EXACT, PARTS = 1, 4  # ranks: as typed, exact but for folding, the first words, whole words, and parts of words
_BREAK = r"\p{P}\p{Z}\p{Cc}"


def fold(texts: pa.Array) -> pa.Array:
    """Without case, accents and apostrophes, and with one space for any other punctuation."""
    texts = pc.replace_substring_regex(texts, "['`´‘’ʼʻ′]", "")
    is_foreign = pc.invert(pc.string_is_ascii(texts))
    foreign = pc.utf8_lower(pc.utf8_normalize(texts.filter(is_foreign), "NFKD"))
    foreign = pc.replace_substring_regex(foreign, r"[\x{300}-\x{36f}]", "")
    for letter, plain in PLAIN.items():
        foreign = pc.replace_substring(foreign, letter, plain)
    texts = pc.replace_with_mask(pc.ascii_lower(texts), is_foreign, foreign)
    # A lone space is no match, which spares most of the replacing.
    return pc.utf8_trim(pc.replace_substring_regex(texts, rf"[{_BREAK}]{{2,}}|[^ \P{{Z}}]|[\p{{P}}\p{{Cc}}]", " "), " ")


class _Type:
    """The folded ids and names of one type."""

    def __init__(self, data: Dataset, name: str) -> None:
        nodes = data.nodes[name]
        self.name, self.prefix, self.degree = name, f"{_folded(name)} ", data.degree(name)
        self.given = [column for column in (nodes.ids, nodes.names) if column is not None]
        self.folded = [fold(column.cast(TEXT).fill_null("")) for column in self.given]
        empty, space = pa.scalar("", TEXT), pa.scalar(" ", TEXT)
        self.joined = pc.binary_join_element_wise(empty, *self.folded, empty, space)

    def readings(self, query: str) -> list[str]:
        """A query may begin with the type, as in "user 1"."""
        return [text for text in dict.fromkeys([query, query.removeprefix(self.prefix)]) if text]

    def matches(self, typed: str, query: str) -> Iterator[Ints]:
        """The rows of each rank in turn, so that the dear ones are not worked out where the first fill the page."""
        readings = self.readings(query)
        yield _rows([pc.equal(column, typed) for column in self.given])
        yield _rows([pc.equal(column, text) for column in self.folded for text in readings])
        yield _rows([pc.starts_with(column, f"{text} ") for column in self.folded for text in readings])
        parts = [self._having(text.split(" "), None) for text in readings]
        words = [
            self._having([f" {word} " for word in text.split(" ")], rows)
            for text, rows in zip(readings, parts, strict=True)
        ]
        for found in (words, parts):
            yield np.concatenate([np.empty(0, int), *found])

    def _having(self, words: list[str], rows: Ints | None) -> Ints:
        texts = self.joined if rows is None else self.joined.take(rows)
        rows = np.arange(len(texts)) if rows is None else rows
        for word in sorted(set(words), key=len, reverse=True):
            kept = _rows([pc.match_substring(texts, word)])
            texts, rows = texts.take(kept), rows[kept]
        return rows


class NodeSearch:
    def __init__(self, data: Dataset) -> None:
        self._data, self._types = data, [_Type(data, name) for name in data.nodes]

    def find(self, query: str, count: int) -> list[tuple[Node, int]]:
        """The best `count` nodes with their ranks. Within a rank, those with the most links come first."""
        return list(islice(self._ranked(query.strip(), _folded(query), count), count))

    def _ranked(self, typed: str, query: str, count: int) -> Iterator[tuple[Node, int]]:
        is_number = any(text.isascii() and text.isdigit() for each in self._types for text in each.readings(query))
        seen = [np.zeros(len(each.degree), bool) for each in self._types]
        by_type = [each.matches(typed, query) for each in self._types]
        for rank in range(PARTS + 1 if typed else 0):
            if rank == PARTS and is_number and any(mask.any() for mask in seen):
                return  # someone who types 1 does not mean 10, 21 and 1995
            best = []
            for each, matches, is_seen in zip(self._types, by_type, seen, strict=True):
                is_new = np.zeros(len(is_seen), bool)
                is_new[next(matches)] = True
                rows = np.flatnonzero(is_new & ~is_seen)
                is_seen |= is_new
                if len(rows) > count:  # one key for both, so that ties fall the same way on every page
                    rows = rows[np.argpartition(rows - each.degree[rows] * len(is_seen), count)[:count]]
                best += [(-each.degree[row], each.name, row) for row in rows.tolist()]
            yield from ((Node.at(self._data, name, row), rank) for _, name, row in sorted(best))


def _folded(text: str) -> str:
    return fold(pa.array([text], TEXT))[0].as_py()


def _rows(masks: list[pa.Array]) -> Ints:
    return np.concatenate([np.empty(0, int), *(pc.indices_nonzero(mask).to_numpy().astype(int) for mask in masks)])
