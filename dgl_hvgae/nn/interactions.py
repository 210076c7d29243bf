"""Decoders that score a (source, relation, target) triple from the embeddings of its ends."""

import torch
from torch import nn


class BilinearInteraction(nn.Module):
    """A score that is linear in each end, so that all candidates of a query are one matrix product.

    `weight` has the vector w_r of each relation.
    """

    def __init__(self, num_relations: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(num_relations, width))

    def query(self, embeddings: torch.Tensor, relation: torch.Tensor, reverse: torch.Tensor) -> torch.Tensor:
        """The vectors (..., D) whose inner product with the other end is the score.

        `embeddings` (..., D) are those of sources, or of targets where `reverse` (...) is true.
        """
        raise NotImplementedError

    def cubes(self, vectors: torch.Tensor) -> torch.Tensor:
        """Σ_k |x_k|³ for each row of `vectors`: the terms of the N3 penalty."""
        return vectors.abs().pow(3).sum(-1)

    def forward(self, source: torch.Tensor, relation: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """From (..., D), the relations' numbers (...) and (..., D) to scores (...). The leading axes broadcast."""
        return (self.query(source, relation, torch.zeros_like(relation, dtype=torch.bool)) * target).sum(-1)


class InnerProductInteraction(BilinearInteraction):
    """z_s · z_t, which is the same for every relation and both directions."""

    def __init__(self, num_relations: int, width: int) -> None:
        super().__init__(num_relations, 0)

    def query(self, embeddings: torch.Tensor, relation: torch.Tensor, reverse: torch.Tensor) -> torch.Tensor:
        return embeddings


class DistMultInteraction(BilinearInteraction):
    """Σ_k z_sk w_rk z_tk (Yang et al., 2015). It tells relations apart, but not directions, and starts as z_s · z_t."""

    def query(self, embeddings: torch.Tensor, relation: torch.Tensor, reverse: torch.Tensor) -> torch.Tensor:
        return embeddings * nn.functional.embedding(relation, self.weight)


class ComplExInteraction(BilinearInteraction):
    """Re Σ_k z_sk w_rk conj(z_tk) (Trouillon et al., 2016), which also tells directions apart.

    The first half of a vector is its real part and the second its imaginary part. The score starts as z_s · z_t.
    """

    def __init__(self, num_relations: int, width: int) -> None:
        if width % 2:
            raise ValueError(f"Complex embeddings need an even width; got {width}.")
        super().__init__(num_relations, width)
        self.weight.data[:, width // 2 :] = 0

    def query(self, embeddings: torch.Tensor, relation: torch.Tensor, reverse: torch.Tensor) -> torch.Tensor:
        # Asked from the target's end, the score is the same with the conjugate of w.
        real, imaginary = self.weight.chunk(2, 1)
        both = torch.cat([self.weight, torch.cat([real, -imaginary], 1)])
        real, imaginary = nn.functional.embedding(relation + len(self.weight) * reverse, both).chunk(2, -1)
        x, y = embeddings.chunk(2, -1)
        return torch.cat([x * real - y * imaginary, x * imaginary + y * real], -1)

    def cubes(self, vectors: torch.Tensor) -> torch.Tensor:
        squares = vectors.square().unflatten(-1, (2, -1)).sum(-2)
        return torch.linalg.vecdot(squares, (squares + 1e-12).sqrt())
