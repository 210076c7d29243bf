"""Scores from the embeddings of a `RankingNetwork`."""

from collections.abc import Mapping
from copy import copy

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Floats, Index, Ints
from dgl_hvgae.graph.packing import pack
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.models.autoencoder.ranking.graph import Degrees
from dgl_hvgae.models.autoencoder.ranking.network import RankingNetwork
from dgl_hvgae.models.autoencoder.ranking.visitors import VisitorEncoder
from dgl_hvgae.scoring.inner_product import checked_embeddings, rescored
from dgl_hvgae.scoring.inner_product_top import best_inner_products
from dgl_hvgae.scoring.scorer import BLOCK_CELLS, Scorer, blocks, finite, without

INDEX_KEY = "embeddings and degrees"


class RankingScorer(Scorer):
    """The scores of `LinkDecoder`. `network` is on the CPU, and `device` is where the top k are searched."""

    def __init__(
        self,
        network: RankingNetwork,
        embeddings: Mapping[str, Floats],
        degrees: Mapping[str, Degrees],
        device: torch.device | None = None,
        visitors: VisitorEncoder | None = None,
    ) -> None:
        self.visitors = visitors
        self.decoder, self.reader, self.degrees, self.device = network.decoder, network.reader, degrees, device
        self.embeddings = {name: torch.from_numpy(values) for name, values in checked_embeddings(embeddings).items()}

    @torch.no_grad()
    def pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        sources, targets = (self.embeddings[name] for name in relation.ends())
        scores = self._popularity(relation, True, source) + self._popularity(relation, False, target)
        for block in blocks(len(source), 8 * sources.shape[1]):
            left, right = sources[_index(source[block])], targets[_index(target[block])]
            scores[block] += self.decoder.affinity(left, self._roles(relation, False, len(left)), right)
        return finite(relation, scores.numpy())

    @torch.no_grad()
    def rows(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool = False) -> Floats:
        queries, candidates = (self.embeddings[name] for name in relation.ends(reverse))
        queries, roles = queries[_index(nodes)], self._roles(relation, reverse, len(nodes))
        scores = self._popularity(relation, not reverse, nodes)[:, None] + self._popularity(relation, reverse)
        if self.decoder.is_bilinear:
            scores.addmm_(self.decoder.query_vectors(queries, roles), candidates.T)
        else:
            for columns in blocks(len(candidates), queries.numel()):
                scores[:, columns] += self.decoder.affinity(queries[:, None], roles[:, None], candidates[None, columns])
        return without(scores.numpy(), exclude)

    @torch.no_grad()
    def top_k(
        self, relation: Relation, nodes: Ints, k: int, exclude: sp.csr_matrix, reverse: bool = False
    ) -> tuple[Ints, Floats]:
        if not self.decoder.is_bilinear or np.prod(exclude.shape) <= BLOCK_CELLS:
            best, _ = super().top_k(relation, nodes, k, exclude, reverse)
        else:  # the candidates' popularity becomes one more dimension
            queries, candidates = (self.embeddings[name] for name in relation.ends(reverse))
            queries = self.decoder.query_vectors(queries[_index(nodes)], self._roles(relation, reverse, len(nodes)))
            ends = [queries, torch.ones(len(nodes))], [candidates, self._popularity(relation, reverse)]
            left, right = (finite(relation, torch.column_stack(columns).numpy()) for columns in ends)
            best = best_inner_products(left, right, k, exclude, self.device)
        return rescored(self, relation, nodes, best, reverse)

    def index(self) -> Index:
        return {
            INDEX_KEY: pack([{name: values.numpy() for name, values in self.embeddings.items()}, dict(self.degrees)])
        }

    def for_visitor(self, visitor: Visitor) -> Scorer | None:
        if self.visitors is None or visitor.relation.within_type:
            return None
        scorer, source_type, (mean, degrees) = copy(self), visitor.relation.source_type, self.visitors.encode(visitor)
        scorer.embeddings = {**self.embeddings, source_type: torch.from_numpy(mean)}
        scorer.degrees = {**self.degrees, source_type: degrees}
        return scorer

    def _roles(self, relation: Relation, reverse: bool, count: int) -> torch.Tensor:
        return torch.full((count,), self.reader.role(relation, reverse))

    def _popularity(self, relation: Relation, of_sources: bool, nodes: Ints | None = None) -> torch.Tensor:
        degrees, role = self.degrees[relation.ends(of_sources)[1]], self.reader.role(relation, of_sources)
        return self.decoder.popularity(degrees, np.array([role]), nodes)[0]


def _index(rows: Ints) -> torch.Tensor:
    return torch.from_numpy(np.array(rows, np.int64))
