"""How alike the attributes of the two ends are, as they stand and after mixing along the links."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Arrays, Floats
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.dots import cross_dots
from dgl_hvgae.kernels.inverted_file import Lists, search
from dgl_hvgae.kernels.shortlists import Proposals, rows_of
from dgl_hvgae.models.evidence.attributes import unit_rows
from dgl_hvgae.models.evidence.blocks.base import (
    PROPOSED,
    Block,
    Column,
    Evidence,
    PairBatch,
    QueryBatch,
    Reason,
    Spec,
    SpecInputs,
)
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.vector_index import index_vectors

SMOOTHING_ROUNDS = (0, 2, 6)
RETRIEVING_ROUND = 1  # a position in `SMOOTHING_ROUNDS`


class AttributeBlock(Block):
    """The cosines cos((Âᵃ X)ₛ, (Âᵇ X)ₜ) for a and b in 0, 2 and 6, where Â is the normalised adjacency with loops."""

    name = "attributes"

    @classmethod
    def bytes_per_node(cls, code_width: int) -> int:
        return (len(SMOOTHING_ROUNDS) + 3) * 4 * code_width

    def spec(self, inputs: SpecInputs) -> Spec | None:
        return {} if inputs.fit.attributes.codes else None

    def columns(self, spec: Spec) -> list[Column]:
        reason = Reason("similar attributes")
        cosines = [f"cosine after {left} and {right} rounds" for left in SMOOTHING_ROUNDS for right in SMOOTHING_ROUNDS]
        return [Column("cosine", reason, retrieves=True), *(Column(name, reason) for name in cosines)]

    def first_weight(self, retrieving_columns: int) -> float:
        return 1.0

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        return AttributeEvidence(graph, relation)


class AttributeEvidence(Evidence):
    def __init__(self, graph: EvidenceGraph, relation: Relation) -> None:
        smoothed = graph.stored(None, "attributes", lambda: smoothed_codes(graph.data, graph.attributes.codes))
        self.graph, self.relation, self.ends = graph, relation, [smoothed[node_type] for node_type in relation.ends()]

    def features(self, pairs: PairBatch) -> torch.Tensor:
        cosines = torch.from_numpy(cross_dots(self.ends[0], pairs.source, self.ends[1], pairs.target.astype(np.int64)))
        return torch.cat([cosines[:, RETRIEVING_ROUND, RETRIEVING_ROUND, None], cosines.flatten(1)], dim=1)

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        query, candidate = (self.ends[end][:, RETRIEVING_ROUND] for end in (queries.reverse, not queries.reverse))
        scores.addmm_(torch.from_numpy(query[queries.nodes]), torch.from_numpy(candidate).T, alpha=float(weights[0]))

    def propose(self, queries: QueryBatch, weights: Floats) -> Proposals:
        def index() -> Arrays:
            return index_vectors(np.ascontiguousarray(self.ends[not queries.reverse][:, RETRIEVING_ROUND]))._asdict()

        node_type = self.relation.ends(queries.reverse)[1]
        lists = Lists(**self.graph.stored(None, f"attribute index of {node_type}", index))
        codes = self.ends[queries.reverse][queries.nodes, RETRIEVING_ROUND]
        return Proposals.above_the_last(*search(lists, codes, *rows_of(queries.known), PROPOSED), weights)


def smoothed_codes(data: Dataset, codes: Mapping[str, Floats]) -> dict[str, Floats]:
    """(N, len(SMOOTHING_ROUNDS), width) for every type: all types' codes side by side, mixed along the links."""
    sizes = [len(nodes) for nodes in data.nodes.values()]
    first = dict(zip(data.nodes, np.cumsum([0, *sizes]), strict=False))
    state = np.zeros((sum(sizes), sum(code.shape[1] for code in codes.values())), np.float32)
    column = 0
    for node_type, code in codes.items():
        state[first[node_type] : first[node_type] + len(code), column : column + code.shape[1]] = code
        column += code.shape[1]
    source = np.concatenate([links.source + first[relation.source_type] for relation, links in data.links.items()])
    target = np.concatenate([links.target + first[relation.target_type] for relation, links in data.links.items()])
    mixing = sp.csr_matrix((np.ones(len(source), np.float32), (source, target)), shape=(len(state), len(state)))
    mixing = (mixing + mixing.T + sp.identity(len(state), np.float32)).sign()
    damping = sp.diags(mixing.getnnz(axis=1).astype(np.float32) ** -0.5)
    mixing = damping @ mixing @ damping
    stacked = np.empty((len(state), len(SMOOTHING_ROUNDS), state.shape[1]), np.float32)
    for rounds in range(SMOOTHING_ROUNDS[-1] + 1):
        state = mixing @ state if rounds else state
        if rounds in SMOOTHING_ROUNDS:
            stacked[:, SMOOTHING_ROUNDS.index(rounds)] = unit_rows(state)
    return {node_type: stacked[first[node_type] :][:size] for node_type, size in zip(data.nodes, sizes, strict=True)}
