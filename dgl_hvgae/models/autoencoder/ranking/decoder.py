"""A link's score from its ends' embeddings and their numbers of links."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.tensors import as_index
from dgl_hvgae.models.autoencoder.ranking.graph import Degrees
from dgl_hvgae.nn.products import pair_dots

START_POPULARITY = 0.4, 0.07  # the weight of the log of the number of links: an intercept, and a slope on the scale


class LinkDecoder(nn.Module):
    """score(s, r, t) = scale / D · interaction(z_s, r, z_t) + popularity of s + popularity of t

    Embeddings have the length √D, so for an inner product the first term is `scale` times their cosine. A node's
    popularity is a learned function of its numbers of links. An undirected relation scores the mean of both directions.
    Queries are given by their roles, as in `GraphReader`.
    """

    is_undirected: torch.Tensor

    def __init__(self, interaction: nn.Module, directed: Sequence[bool], scale: float, width: int) -> None:
        super().__init__()
        self.interaction, self.factor, self.has_undirected = interaction, scale / width, not all(directed)
        self.register_buffer("is_undirected", ~torch.tensor(directed), persistent=False)
        start = START_POPULARITY[0] + START_POPULARITY[1] * scale
        self.popularity_weights = nn.Parameter(torch.tensor([start, 0, 0]).repeat(2 * len(directed), 1))

    @property
    def is_bilinear(self) -> bool:
        return hasattr(self.interaction, "query")

    def query_vectors(self, embeddings: torch.Tensor, roles: torch.Tensor) -> torch.Tensor:
        """For a bilinear interaction, (Q, D) vectors whose inner products with the candidates are the first term."""
        relation, reverse, query = roles // 2, roles % 2 == 1, self.interaction.query
        assert callable(query)
        vectors = query(embeddings, relation, reverse)
        if self.has_undirected:
            vectors = (vectors + query(embeddings, relation, reverse ^ self.is_undirected[relation])) / 2
        return self.factor * vectors

    def affinity(self, queries: torch.Tensor, roles: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
        """The first term for any interaction, from (..., D), (...) and (..., D). The leading axes broadcast."""
        relation, reverse = roles // 2, roles % 2 == 1
        backward_share = torch.where(self.is_undirected[relation], 0.5, reverse.float())
        total = torch.zeros((), device=queries.device)
        for share, ends in ((1 - backward_share, (queries, others)), (backward_share, (others, queries))):
            if share.any():
                total = total + share * self.interaction(ends[0], relation, ends[1])
        return self.factor * total

    def softmax_logits(
        self,
        queries: torch.Tensor,
        roles: torch.Tensor,
        table: torch.Tensor,
        candidates: Ints,
        answers: tuple[Ints, Ints],
        offsets: torch.Tensor,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The first term of Q queries: (Q, C) with `offsets` for the rows `candidates` of `table`, and (L,) for
        `answers`, which are pairs of a query and a row of `table`."""
        others = table if len(candidates) == len(table) else table.index_select(0, as_index(candidates, table))
        if self.is_bilinear:
            vectors = self.query_vectors(queries, roles)
            return torch.addmm(offsets, vectors, others.T), pair_dots(vectors, answers[0], table, answers[1])
        query, answer = (as_index(rows, table) for rows in answers)
        of_answers = self.affinity(queries[query], roles[query], table[answer])
        return self.affinity(queries[:, None], roles[:, None], others[None]) + offsets, of_answers

    def popularity(self, degrees: Degrees, roles: Ints, nodes: Ints | None = None) -> torch.Tensor:
        """(roles, nodes): the popularity of each node, by default of all, as an answer in each role."""
        in_role, in_targets = degrees.as_answer[roles], degrees.in_targets
        if nodes is not None:
            in_role, in_targets = in_role[:, nodes], in_targets[nodes]
        return self._popularity(roles[:, None], in_role.toarray(), in_targets)

    def pair_popularity(self, degrees: Degrees, roles: Ints, nodes: Ints) -> torch.Tensor:
        """(n,): the popularity of `nodes[i]` as an answer in `roles[i]`."""
        in_role = np.asarray(degrees.as_answer[roles, nodes]).ravel() if len(nodes) else np.empty(0, np.float32)
        return self._popularity(roles, in_role, degrees.in_targets[nodes])

    def _popularity(self, roles: Ints, in_role: Floats, in_targets: Floats) -> torch.Tensor:
        weights = nn.functional.embedding(as_index(roles, self.popularity_weights), self.popularity_weights)
        count, overall = (torch.from_numpy(counts).to(weights) for counts in (in_role, in_targets))
        return weights[..., 0] * count.log1p() + weights[..., 1] * (count == 0) + weights[..., 2] * overall.log1p()
