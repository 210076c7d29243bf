"""How many links a knowledge graph's relation gives a node, and how well the two ends fit it."""

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Arrays, Floats
from dgl_hvgae.graph.multigraph import Multigraph
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.evidence.blocks.base import (
    Block,
    Column,
    Evidence,
    PairBatch,
    QueryBatch,
    Reason,
    Spec,
    SpecInputs,
)
from dgl_hvgae.models.evidence.blocks.degrees import NUMBERS_OF_LINKS
from dgl_hvgae.models.evidence.graph import EvidenceGraph

LOOP = 20.0  # so large that the retriever passes a loop on even if training has shown it few
OF_NODES = ("links in this role", "has this role", "links in the other role", "all links", "fit", "log fit")
OF_RELATIONS = ("links of the relation", "answers of a query", "queries of an answer")
LOOPS = Reason("most links of this relation are self loops")
FIT = Reason("how the nodes' other relations fit this one")


class CardinalityBlock(Block):
    """Counts enter as log(1 + count). The columns are those of the query and the candidate, whichever end asks.

    A node's fit to a role is the mean, over the roles that it has, of the share of their holders that have this one.
    """

    name = "cardinality"

    def spec(self, inputs: SpecInputs) -> Spec | None:
        return {} if inputs.from_query else None

    def columns(self, spec: Spec) -> list[Column]:
        return (
            [
                Column(f"{end}, {name}", FIT if "fit" in name else NUMBERS_OF_LINKS, retrieves=end == "candidate")
                for end in ("query", "candidate")
                for name in OF_NODES
            ]
            + [Column(name, NUMBERS_OF_LINKS) for name in OF_RELATIONS]
            + [Column("self loop", LOOPS, retrieves=True)]
        )

    def first_weight(self, retrieving_columns: int) -> float:
        return 0.3

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        def columns() -> Arrays:
            roles, multigraph = graph.shared(self.name, lambda: _Roles(graph.multigraph)), graph.multigraph
            kinds = multigraph.kind(relation), multigraph.kind(relation, True)
            degrees = [roles.degrees[:, kind].toarray()[:, 0] for kind in kinds]
            source, target = (
                roles.columns(degrees[end], degrees[1 - end])[multigraph.span(relation.ends()[end])] for end in (0, 1)
            )
            holders = np.array([np.count_nonzero(each) for each in degrees])
            return {"source": source, "target": target, "links": degrees[0].sum(keepdims=True), "holders": holders}

        found = graph.stored(relation, self.name, columns)
        return CardinalityEvidence([found["source"], found["target"]], found["links"][0], found["holders"].tolist())


class _Roles:
    def __init__(self, graph: Multigraph) -> None:
        starts, kinds, edges, node_edges, *_, inverse = graph.adjacency
        degrees = sp.csr_matrix((np.diff(edges).astype(np.float32), kinds, starts), (graph.size, len(inverse)))
        self.degrees, self.has, self.all_links = degrees.tocsc(), degrees.sign(), np.log1p(np.diff(node_edges))
        self.holders, self.held = self.has.getnnz(axis=0), np.maximum(self.has.getnnz(axis=1), 1)

    def columns(self, degree: Floats, other_degree: Floats) -> Floats:
        """(N, OF_NODES)."""
        shares = (self.has[degree > 0].getnnz(axis=0) / (self.holders + 1)).astype(np.float32)
        fits = (self.has @ values / self.held for values in (shares, np.log(shares + np.float32(1e-3))))
        return np.stack(
            [np.log1p(degree), degree > 0, np.log1p(other_degree), self.all_links, *fits], axis=1, dtype=np.float32
        )


class CardinalityEvidence(Evidence):
    def __init__(self, ends: list[Floats], links: float, holders: list[int]) -> None:
        self.ends, self.links, self.per_holder = ends, links, [links / max(count, 1) for count in holders]
        self._priors: dict[bool, tuple[bytes, torch.Tensor]] = {}  # for each end, under the latest weights

    def features(self, pairs: PairBatch) -> torch.Tensor:
        asking, answering = pairs.queries.reverse, not pairs.queries.reverse
        counts = np.log1p([self.links, self.per_holder[asking], self.per_holder[answering]], dtype=np.float32)
        columns = self.ends[asking][pairs.queries.nodes][pairs.row], self.ends[answering][pairs.candidate]
        return torch.from_numpy(
            np.hstack(
                [
                    *columns,
                    np.broadcast_to(counts, (len(pairs.row), len(counts))),
                    LOOP * (pairs.source == pairs.target)[:, None],
                ],
                dtype=np.float32,
            )
        )

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        end = not queries.reverse
        if (prior := self._priors.get(end)) is None or prior[0] != weights.tobytes():
            prior = self._priors[end] = weights.tobytes(), torch.from_numpy(self.ends[end] @ weights[:-1])
        scores += prior[1]
        scores[np.arange(len(queries.nodes)), queries.nodes] += LOOP * float(weights[-1])
