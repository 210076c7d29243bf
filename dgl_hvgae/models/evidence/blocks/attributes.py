"""How alike the attributes of the two ends are, as they stand and after mixing along the links."""

from collections.abc import Iterator, Mapping
from copy import copy
from itertools import accumulate

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Arrays, Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.kernels.dots import cross_dots
from dgl_hvgae.kernels.inverted_file import Lists
from dgl_hvgae.models.evidence.attributes import unit_rows
from dgl_hvgae.models.evidence.blocks.base import (
    Block,
    Column,
    Evidence,
    PairBatch,
    QueryBatch,
    Reason,
    Spec,
    SpecInputs,
    add_products,
)
from dgl_hvgae.models.evidence.blocks.indexed import IndexedEvidence, proposal_columns
from dgl_hvgae.models.evidence.blocks.linear import is_local
from dgl_hvgae.models.evidence.earlier import Earlier
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.vector_index import index_vectors, with_vectors

SMOOTHING_ROUNDS = (0, 2, 6)
RETRIEVING_ROUND = 1  # a position in `SMOOTHING_ROUNDS`
POPULARITY_POWER = 0.1  # of candidates that are about as alike, the index proposes those with more links


class AttributeBlock(Block):
    """The cosines cos((Âᵃ X)ₛ, (Âᵇ X)ₜ) for a and b in 0, 2 and 6, where Â is the normalised adjacency with loops."""

    name = "attributes"
    reaches = True

    @classmethod
    def bytes_per_node(cls, code_width: int) -> int:
        return (len(SMOOTHING_ROUNDS) + 3) * 4 * code_width

    def spec(self, inputs: SpecInputs) -> Spec | None:
        return {"indexed": is_local(inputs.fit, inputs.relation)} if inputs.fit.attributes.codes else None

    def columns(self, spec: Spec) -> list[Column]:
        reason = Reason("similar attributes")
        cosines = [f"cosine after {left} and {right} rounds" for left in SMOOTHING_ROUNDS for right in SMOOTHING_ROUNDS]
        retrieving = proposal_columns(reason) if spec.get("indexed") else [Column("cosine", reason, retrieves=True)]
        return [*retrieving, *(Column(name, reason) for name in cosines)]

    def first_weight(self, retrieving_columns: int) -> float:
        return 1 / retrieving_columns

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        return AttributeEvidence(graph, relation, spec.get("indexed", False))


class AttributeEvidence(IndexedEvidence):
    proposed = 256  # they may be all the evidence there is

    def __init__(self, graph: EvidenceGraph, relation: Relation, is_indexed: bool) -> None:
        self.is_indexed = is_indexed
        smoothed = graph.stored(
            None,
            "attributes",
            lambda: smoothed_codes(graph.data, graph.attributes.codes),
            lambda old, earlier: _patched_codes(old, earlier, graph.attributes.codes),
        )
        self.graph, self.relation, self.ends = graph, relation, [smoothed[node_type] for node_type in relation.ends()]

    def features(self, pairs: PairBatch) -> torch.Tensor:
        cosines = cross_dots(self.ends[0], pairs.source, self.ends[1], pairs.target.astype(np.int64))
        first = (
            self.proposal_features(pairs) if self.is_indexed else cosines[:, RETRIEVING_ROUND, RETRIEVING_ROUND, None]
        )
        return torch.from_numpy(np.concatenate([first, cosines.reshape(-1, len(SMOOTHING_ROUNDS) ** 2)], axis=1))

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        query, candidate = (self.ends[end][:, RETRIEVING_ROUND] for end in (queries.reverse, not queries.reverse))
        add_products(scores, query[queries.nodes], candidate, float(weights[0]))

    def vectors(self, queries: QueryBatch) -> tuple[Lists, Floats]:
        def of_candidates(rows: Ints | slice) -> Floats:
            popularity = (1 + self.graph.data.degree(node_type)[rows, None]).astype(np.float32) ** POPULARITY_POWER
            return _indexed(self.ends[not queries.reverse][rows]) * popularity

        def index() -> Arrays:
            return index_vectors(of_candidates(slice(None)))._asdict()

        def patch(arrays: Arrays, earlier: Earlier) -> Arrays:
            touched = earlier.touched(node_type)
            vectors = of_candidates(touched)
            return with_vectors(Lists(**arrays), earlier.rows[node_type], touched, vectors)._asdict()

        node_type = self.relation.ends(queries.reverse)[1]
        lists = Lists(**self.graph.stored(None, f"attribute index of {node_type}", index, patch))
        return lists, _indexed(self.ends[queries.reverse][queries.nodes])

    def for_visitor(self, visitor: Visitor) -> Evidence:
        """Two rounds are followed link by link. For six, its own part in its neighbours' codes is estimated."""
        graph, liked, target_type = self.graph, visitor.liked, self.relation.target_type
        sent = graph.shared(
            (AttributeBlock, target_type), lambda: _sent(graph.data, graph.attributes.codes, target_type)
        )
        own, stay = np.zeros(self.ends[0].shape[2], np.float32), 1 / (1 + len(liked))
        if (code := graph.attributes.code_of(visitor)) is not None:
            own[_columns(graph.attributes.codes)[self.relation.source_type]] = code[0]
        shares = np.sqrt(stay / (1 + sent["degrees"][liked]))
        back = shares @ shares  # what returns to it in two rounds, by way of a neighbour
        first = shares @ self.ends[1][liked, 0] + stay * own
        second = shares @ sent["first"][liked] + back * own + stay * first
        sixth = (1 + stay) * shares @ sent["fifth"][liked] + (back + stay**2) ** 2 * second
        folded = copy(self)
        folded.ends = [unit_rows(np.array([[own, second, sixth]])), self.ends[1]]
        return folded


def _indexed(smoothed: Floats) -> Floats:
    """A node with few links is known better by its own code, and one with no attributes only by its neighbours'."""
    return unit_rows(smoothed[:, 0] + smoothed[:, RETRIEVING_ROUND])


def smoothed_codes(data: Dataset, codes: Mapping[str, Floats]) -> dict[str, Floats]:
    """(N, len(SMOOTHING_ROUNDS), width) for every type: all types' codes side by side, mixed along the links."""
    rows, mixing = _mixing(data)
    stacked = np.empty(
        (mixing.shape[0], len(SMOOTHING_ROUNDS), sum(each.shape[1] for each in codes.values())), np.float32
    )
    for rounds, state in enumerate(_rounds(rows, mixing, codes, SMOOTHING_ROUNDS[-1])):
        if rounds in SMOOTHING_ROUNDS:
            stacked[:, SMOOTHING_ROUNDS.index(rounds)] = unit_rows(state)
    return {node_type: stacked[span] for node_type, span in rows.items()}


def _patched_codes(old: Arrays, earlier: Earlier, codes: Mapping[str, Floats]) -> Arrays:
    """`smoothed_codes`, again for the touched nodes. Their six rounds are the mean of their neighbours' six."""
    (rows, mixing), smoothed = _mixing(earlier.now), {name: earlier.carried(old[name], name) for name in earlier.rows}
    touched, start = {name: earlier.touched(name) for name in rows}, next(_rounds(rows, mixing, codes, 0))
    near = {name: mixing[span.start + touched[name]] for name, span in rows.items()}
    for name, span in rows.items():
        used = np.unique(near[name].indices)
        second = unit_rows(near[name][:, used] @ (mixing[used] @ start))
        sixth = smoothed[name][touched[name], 2]
        sixth = np.where(sixth.any(axis=1, keepdims=True), sixth, second)
        smoothed[name][touched[name]] = np.stack([unit_rows(start[span][touched[name]]), second, sixth], axis=1)
    sixths = {}
    for name in rows:
        sums = []
        for other, span in rows.items():
            links = near[name][:, span].sign()
            used = np.unique(links.indices)
            sums.append(links[:, used] @ smoothed[other][used, 2])
        sixths[name] = unit_rows(np.sum(sums, axis=0))
    for name in rows:
        smoothed[name][touched[name], 2] = sixths[name]
    return smoothed


def _sent(data: Dataset, codes: Mapping[str, Floats], node_type: str) -> Arrays:
    """What the nodes of a type pass on in the second and the sixth round, and among how many they share it."""
    rows, mixing = _mixing(data)
    sent, names = {"degrees": np.diff(mixing.indptr)[rows[node_type]]}, {1: "first", 5: "fifth"}
    for rounds, state in enumerate(_rounds(rows, mixing, codes, max(names))):
        if rounds in names:
            sent[names[rounds]] = state[rows[node_type]].copy()
    return sent


def _mixing(data: Dataset) -> tuple[dict[str, slice], sp.csr_matrix]:
    """Each type's rows, and Â."""
    rows, size = _spans({name: len(nodes) for name, nodes in data.nodes.items()}), sum(map(len, data.nodes.values()))
    source, target = (
        np.concatenate([links.ends()[end] + rows[relation.ends()[end]].start for relation, links in data.links.items()])
        for end in (0, 1)
    )
    mixing = sp.csr_matrix((np.ones(len(source), np.float32), (source, target)), shape=(size, size))
    mixing = (mixing + mixing.T + sp.identity(size, np.float32)).sign()
    damping = sp.diags(mixing.getnnz(axis=1).astype(np.float32) ** -0.5)
    return rows, (damping @ mixing @ damping).tocsr()


def _rounds(
    rows: Mapping[str, slice], mixing: sp.csr_matrix, codes: Mapping[str, Floats], last: int
) -> Iterator[Floats]:
    """X, Â X, and so on to the `last` power."""
    state = np.zeros((mixing.shape[0], sum(code.shape[1] for code in codes.values())), np.float32)
    for node_type, columns in _columns(codes).items():
        state[rows[node_type], columns] = codes[node_type]
    yield state
    for _ in range(last):
        yield (state := mixing @ state)


def _columns(codes: Mapping[str, Floats]) -> dict[str, slice]:
    return _spans({node_type: code.shape[1] for node_type, code in codes.items()})


def _spans(sizes: Mapping[str, int]) -> dict[str, slice]:
    return {name: slice(stop - sizes[name], stop) for name, stop in zip(sizes, accumulate(sizes.values()), strict=True)}
