import numpy as np
import pytest
import torch

from dgl_hvgae.errors import InputError
from dgl_hvgae.models.baselines.han import HanLayer
from dgl_hvgae.models.baselines.meta_paths import choose_paths, path_neighbours
from dgl_hvgae.nn.csr import CSRIndex
from tests.graphs import LIKES, dataset, planted

RNG = np.random.default_rng(0)


def test_below_the_cap_a_path_reaches_what_the_matrix_product_does():
    data = planted()
    likes = data.adjacency(LIKES).toarray()
    reached = path_neighbours(data, ("item", "user", "item"), 1000, RNG).toarray() > 0
    assert (reached == (likes.T @ likes + np.eye(90) > 0)).all()


def test_a_hub_gives_each_node_itself_and_at_most_the_cap():
    data = dataset({"user": 50_000, "item": 1}, {LIKES: (np.arange(50_000), np.zeros(50_000))})
    reached = path_neighbours(data, ("user", "item", "user"), 4, RNG)
    assert reached.diagonal().all()
    assert set(reached.getnnz(axis=1)) == {4, 5}


def test_types_without_a_given_path_get_their_round_trips():
    assert choose_paths(planted(), [["item", "tag", "item"]]) == [
        ("item", "tag", "item"),
        ("user", "item", "user"),
        ("user", "user"),
        ("tag", "item", "tag"),
    ]


@pytest.mark.parametrize("path", ["UIU", ["user", "item"], ["user", "tag", "user"]])
def test_a_path_that_cannot_be_walked_is_refused(path):
    with pytest.raises(InputError, match="meta-path"):
        choose_paths(planted(), [path])


def test_the_layer_equals_its_dense_equation():
    torch.manual_seed(0)
    data, layer, feat = planted(), HanLayer(7, 4, 3, paths=2, is_last=False), torch.randn(90, 7)
    reached = [path_neighbours(data, ("item", middle, "item"), 5, RNG) for middle in ("user", "tag")]
    table, by_path = (feat @ layer.projection).view(90, 3, 4), []
    for matrix, ((own, other),) in zip(reached, layer.vectors, strict=True):
        logits = torch.nn.functional.leaky_relu((table * own).sum(2)[:, None] + (table * other).sum(2)[None], 0.2)
        weights = logits.masked_fill(torch.tensor(matrix.toarray() == 0)[..., None], -torch.inf).softmax(1)
        by_path.append(torch.nn.functional.elu(torch.einsum("ijh,jhd->ihd", weights, table)).flatten(1))
    shares = torch.stack([layer.semantic(codes).mean() for codes in by_path]).softmax(0)
    found = layer([CSRIndex(matrix.indptr, matrix.indices, 90) for matrix in reached], feat)
    torch.testing.assert_close(found, shares[0] * by_path[0] + shares[1] * by_path[1])
