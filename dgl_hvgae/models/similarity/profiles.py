"""What is known about each node of one type, as a vector whose products are similarities.

A facet is one relation from one end, or one attribute. A node's entries in a facet are weighted by their rarity, as in
TF-IDF. Each facet is then damped, so that five genres still count beside two hundred ratings. Links are
centred, as in a correlation, because two popular nodes share many neighbours by chance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Features, Floats
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation

DAMPING = 0.3  # a facet's length is raised to this power
SHRINKAGE = 2.0  # added to a profile's squared length, so that a match on little evidence scores less
NEGATIVE_WEIGHT = 0.5  # of a known negative: whoever rated a film low has still chosen to see it
UNSEEN_NEIGHBOURS = 10  # added to those of a facet, so that sharing one of very few still counts
WEIGHT_SAMPLE = 10_000
BINS = 16  # of a number's quantiles
NARROWEST_VECTOR = 4  # fewer columns are separate numbers, such as coordinates, whose cosine means nothing
WORD_DENSITY = 0.3
VECTOR_LENGTH = 1.7  # of an embedding: about that of a damped facet of ten rare entries


class Profiles(NamedTuple):
    """Two nodes' similarity is the product of their `entries` and that of their `vectors`, less that of `chance`."""

    entries: sp.csr_matrix  # (N, M) float32, positive, with sorted indices
    vectors: Floats  # (N, D) float32; D is 0 where the nodes have no dense attributes
    chance: sp.csr_matrix  # (N, facets of links): the part of a row that lies evenly on all neighbours
    lengths: Floats  # (N,) before the rows were scaled: how much is known about each node


def node_profiles(data: Dataset, node_type: str) -> Profiles:
    nodes = data.nodes[node_type]
    words, vectors = _attribute_facets(nodes)
    links, nothing = list(map(_damped, _link_facets(data, node_type))), sp.csr_matrix((len(nodes), 0), dtype=np.float32)
    entries = sp.hstack([nothing, *links, *map(_damped, words)], format="csr")
    chance = sp.hstack([nothing, *map(_even_part, links)], format="csr")
    dense = np.hstack([nothing.toarray(), *map(_centred, vectors)])
    squares = _squared_lengths(entries) - _squared_lengths(chance) + np.einsum("nd,nd->n", dense, dense)
    lengths = np.sqrt(squares + np.float32(SHRINKAGE))
    for matrix in (entries, chance):
        matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
        matrix.sort_indices()
    return Profiles(entries, dense / lengths[:, None], chance, lengths)


def _link_facets(data: Dataset, node_type: str) -> Iterator[sp.csr_matrix]:
    for relation, links in data.links.items():
        ends = [end for end in ((0, 1) if links.directed else (0,)) if relation.ends()[end] == node_type]
        if not ends:
            continue
        matrix = _link_weights(data, relation)
        for end in ends:
            facet = matrix.T.tocsr() if end else matrix
            if relation.within_type:
                # A node that others link to counts among its own neighbours, so that a link is something in common.
                facet = facet.maximum(sp.diags((facet.getnnz(axis=0) > 0).astype(np.float32), format="csr"))
            yield _by_rarity(facet)


def _link_weights(data: Dataset, relation: Relation) -> sp.csr_matrix:
    """A link of the median weight has 1. The scale is logarithmic above that, as counts and prices have long tails."""
    links, matrix = data.links[relation], data.adjacency(relation, weighted=True)
    if links.weight is not None and len(links):
        median = np.median(links.weight[:: 1 + len(links) // WEIGHT_SAMPLE])
        matrix.data = np.log2(1 + matrix.data / median)
    if links.negatives is not None:
        matrix += links.negatives.matrix(matrix.shape) * np.float32(NEGATIVE_WEIGHT)
    return matrix


def _attribute_facets(nodes: Nodes) -> tuple[list[sp.csr_matrix], list[Floats]]:
    """The sparse facets, of which all numbers together are one, and the embeddings."""
    words, numbers, vectors = [], [], []
    for kind, block in _attributes(nodes):
        if kind in ("category", "list", "text") or (kind not in ("number", "date") and _is_words(block)):
            words.append(_by_rarity(_peak_at_one(sp.csr_matrix(block, dtype=np.float32, copy=True))))
            continue
        values = block.toarray() if sp.issparse(block) else block
        if kind in ("number", "date"):  # a second column marks the nodes that have a value
            numbers.append(_binned(values[:, 0], values[:, 1:].all(axis=1)))
        elif values.shape[1] < NARROWEST_VECTOR:
            numbers += [_binned(column, values.any(axis=1)) for column in values.T]
        else:
            vectors.append(values)
    return words + ([_by_rarity(sp.hstack(numbers, format="csr"))] if numbers else []), vectors


def _attributes(nodes: Nodes) -> Iterator[tuple[str, Features]]:
    """Each attribute's kind and columns. Features that came as a matrix are one vector."""
    if nodes.features is None:
        return
    start, whole = 0, [{"kind": "vector", "width": nodes.features.shape[1]}]
    for attribute in (nodes.encoding or {}).get("columns", whole):
        if attribute["width"]:
            yield attribute["kind"], nodes.features[:, start : start + attribute["width"]]
        start += attribute["width"]


def _is_words(block: Features) -> bool:
    return bool(block.min() >= 0 and (block != 0).sum() <= WORD_DENSITY * np.prod(block.shape))


def _peak_at_one(words: sp.csr_matrix) -> sp.csr_matrix:
    """Undoes the unit length of encoded rows, so that ten words are more evidence than one."""
    words.eliminate_zeros()
    words.data /= np.repeat(words.max(axis=1).toarray().ravel(), np.diff(words.indptr))
    return words


def _binned(values: Floats, is_present: Floats) -> sp.csr_matrix:
    """Each value shared between the two quantiles next to it, so that near values overlap."""
    rows = np.flatnonzero(is_present)
    knots = np.unique(np.quantile(values[rows], np.linspace(0, 1, BINS + 1))) if len(rows) else np.zeros(1)
    share, lower = np.modf(np.interp(values[rows], knots, np.arange(len(knots))))
    cells = np.tile(rows, 2), np.append(lower, lower + 1).astype(np.int64)
    bins = sp.csr_matrix((np.sqrt(np.append(1 - share, share)), cells), (len(values), len(knots) + 1), np.float32)
    bins.eliminate_zeros()
    return bins


def _by_rarity(facet: sp.csr_matrix) -> sp.csr_matrix:
    """The product of two entries holds their column's inverse document frequency once."""
    rarity = np.sqrt(np.log((1 + facet.shape[0]) / np.maximum(facet.getnnz(axis=0), 1)), dtype=np.float32)
    return sp.csr_matrix((facet.data * rarity[facet.indices], facet.indices, facet.indptr), facet.shape, np.float32)


def _damped(facet: sp.csr_matrix) -> sp.csr_matrix:
    squares = np.maximum(_squared_lengths(facet), np.float32(1))
    facet.data *= np.repeat(squares ** np.float32((DAMPING - 1) / 2), np.diff(facet.indptr))
    return facet


def _even_part(facet: sp.csr_matrix) -> sp.csr_matrix:
    """(N, 1). Taking its products from those of the rows centres them, and leaves them sparse."""
    neighbours = np.count_nonzero(facet.getnnz(axis=0)) + UNSEEN_NEIGHBOURS
    return sp.csr_matrix(facet @ np.full((facet.shape[1], 1), neighbours**-0.5, np.float32))


def _centred(vectors: Floats) -> Floats:
    """Rows of one length around their mean. A row of zeros means that nothing is known, and stays so."""
    is_known = vectors.any(axis=1, keepdims=True)
    centred = (vectors - vectors.sum(axis=0, dtype=np.float64) / max(is_known.sum(), 1)) * is_known
    lengths = np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    return (centred * (VECTOR_LENGTH / lengths)).astype(np.float32)


def _squared_lengths(matrix: sp.csr_matrix) -> Floats:
    squares = sp.csr_matrix((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    return squares @ np.ones(matrix.shape[1], np.float32)
