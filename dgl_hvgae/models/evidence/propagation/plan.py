"""How large and how long the propagation is on a graph. It follows from sizes, and never from a clock."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from dgl_hvgae.graph.folds import Fold, masked_folds
from dgl_hvgae.graph.paths import bundles, unnamed
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.evidence.propagation.subgraphs import Shape

if TYPE_CHECKING:
    from dgl_hvgae.models.evidence.blocks.base import FitInputs

DENSE_DEGREE = 12
# In a sparse graph answers lie many steps away. In a dense one all is near, and rules know better where to look.
SPARSE, DENSE = Shape(nodes=640, seeds=160, layers=5), Shape(nodes=224, seeds=154, layers=3)
TRAINING_NODES = 128  # what is learned on small subgraphs carries over to large ones, and costs far less
# One network would learn a small graph's links by heart, so several train side by side.
NETWORKS, MOST_SHARED_LINKS = 4, 150_000
# For each network. Long paths take more practice, which a relation can give only if it has enough links.
QUERIES_PER_LINK, QUERIES_PER_SPARSE_LINK, WELL_LINKED = 4, 8, 100
FEWEST_QUERIES, MOST_QUERIES, MOST_SHARED_QUERIES = 1000, 1_300_000, 600_000


class Plan(NamedTuple):
    relations: list[Relation]  # whose links are asked in training: the targets, and the rest of their bundles
    shape: Shape
    queries: int
    networks: int

    @property
    def training_shape(self) -> Shape:
        return self.shape.resized(min(self.shape.nodes, TRAINING_NODES))

    @classmethod
    def of(cls, inputs: "FitInputs") -> "Plan":
        data, settings, bundled = inputs.task.data, inputs.settings, bundles(inputs.task.data.links)
        asked = {member for each in inputs.propagated for member in bundled.get(unnamed(each), [each])}
        relations = [relation for relation in data.links if relation in asked]
        edges, nodes = 2 * sum(map(len, data.links.values())), sum(int(data.is_warm(name).sum()) for name in data.nodes)
        is_dense = edges >= DENSE_DEGREE * nodes
        shape = DENSE if is_dense else SPARSE
        shape = shape.resized(settings.subgraph_nodes or shape.nodes)._replace(layers=settings.layers or shape.layers)
        links = sum(len(data.links[relation]) for relation in relations)
        networks, most = (NETWORKS, MOST_SHARED_QUERIES) if links < MOST_SHARED_LINKS else (1, MOST_QUERIES)
        per_link = QUERIES_PER_LINK if is_dense or links < WELL_LINKED * len(relations) else QUERIES_PER_SPARSE_LINK
        return cls(relations, shape, settings.queries or min(max(per_link * links, FEWEST_QUERIES), most), networks)


def reserved_folds(inputs: "FitInputs", relations: Collection[Relation]) -> Iterator[Fold]:
    """The reranker's folds, one for each network. A network is never asked for the links that its fold hides."""
    folds = masked_folds(inputs.task, inputs.settings.masked_share, inputs.config.seed, "decoder", relations)
    return islice(folds, Plan.of(inputs).networks)
