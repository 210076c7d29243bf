"""How many bytes training an encoder takes beyond the dataset itself, from counts alone."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import scipy.sparse as sp

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.autoencoder.inference import CHUNK_FLOATS
from dgl_hvgae.models.autoencoder.inputs import NodeInput
from dgl_hvgae.models.autoencoder.settings import AutoencoderSettings
from dgl_hvgae.nn.losses import GPU_TILE
from dgl_hvgae.nn.messages import MessageSchema
from dgl_hvgae.training.batches import PAIRINGS

FLOAT = 4
COPIES_OF_WEIGHTS = 9  # themselves, the best, the gradient, Adam's two moments, and a checkpoint's copy of four
GRAPH_BYTES_PER_EDGE = 48  # DGL's graph, and the pairs to train on
UNFUSED_FLOATS_PER_EDGE = 10  # for each head: the steps from logits to weights, and their int64 indexes
UNFUSED_ROWS_PER_PAIR = 5  # both ends, their product, and the ends' gradients
UNFUSED_BYTES_PER_SCORE = 9  # in a tile of all pairs: itself, its softplus and a mask
INDEX_BYTES_PER_EDGE = 64  # the edges gathered by destination, their transpose, and the logits of the loss


class Load(NamedTuple):
    """What one layer works on."""

    nodes: float
    edges: float  # self loops included
    messages: float


@dataclass(frozen=True, eq=False)
class Footprint:
    """Unless it is `fused`, which it is not on a GPU, each edge type has a row for every source and destination."""

    narrower: ClassVar[str] = "smaller options widths, heads or id_width"

    data: Dataset
    inputs: list[NodeInput]
    schema: MessageSchema
    settings: AutoencoderSettings
    fused: bool = True

    @property
    def whole_graph(self) -> float:
        pairs = sum(map(len, self.data.links.values())) * (1 + self.settings.negatives)
        loss = self._unfused_loss(pairs, min(self._whole.nodes, GPU_TILE) ** 2)
        return self._held + self._step([self._whole] * len(self._widths)) + loss

    @property
    def mini_batch(self) -> float:
        settings, whole = self.settings, self._whole
        incoming = max(Counter(kind[2] for kind in self.schema.edge_types).values())
        reached: float = 2 * settings.batch_size * (1 + settings.negatives)
        loads: list[Load] = []
        for _ in self._widths:
            nodes = min(reached, whole.nodes)
            reached = min(nodes * (1 + min(settings.fanout * incoming, whole.edges / whole.nodes)), whole.edges)
            loads.insert(0, Load(nodes, reached, min(reached, whole.messages)))
        inference = whole.nodes * sum(self._widths) + min(CHUNK_FLOATS, 2 * whole.messages * max(self._widths))
        loss = self._unfused_loss(settings.batch_size * (1 + PAIRINGS * settings.negatives))
        return self._held + max(self._step(loads) + loss, FLOAT * inference)

    @cached_property
    def _widths(self) -> list[int]:
        return [width * heads for width, heads in zip(self.settings.widths, self.settings.layer_heads, strict=True)]

    @cached_property
    def _whole(self) -> Load:
        edges = messages = nodes = sum(map(len, self.data.nodes.values()))
        for relation, links in self.data.links.items():
            ends = self.data.shape(relation)[: 1 + self.schema.directed[relation]]
            edges += 2 * len(links)
            messages += sum(min(size, 4 * len(links) // len(ends)) for size in ends)
        return Load(nodes, edges, messages)

    def _step(self, loads: list[Load]) -> float:
        """Every layer's results wait for the backward pass, which adds the gradients of one layer at a time."""
        layers = zip(loads, self._widths, self.settings.layer_heads, strict=True)
        floats = [(load.messages + 2 * load.nodes) * width + 2 * load.edges * heads for load, width, heads in layers]
        if not self.fused:
            sizes = zip(floats, loads, self._widths, self.settings.layer_heads, strict=True)
            floats = [fused + self._unfused_floats(*size) for fused, *size in sizes]  # type: ignore[arg-type]
        gradients = max(floats)
        floats[-1] *= 1 + self.settings.variational
        return FLOAT * (sum(floats) + gradients) + INDEX_BYTES_PER_EDGE * loads[0].edges

    def _unfused_floats(self, load: Load, width: int, heads: int) -> float:
        ends = sum(len(self.data.nodes[name]) for kind in self.schema.edge_types for name in kind[::2])
        rows = ends * load.nodes / self._whole.nodes
        return (1 + self.settings.attends) * rows * width + UNFUSED_FLOATS_PER_EDGE * load.edges * heads

    def _unfused_loss(self, pairs: float, scores: float = 0) -> float:
        """The bytes of `pairs` inner products and of a tile of `scores`. The kernels hold next to nothing."""
        sampled = FLOAT * UNFUSED_ROWS_PER_PAIR * pairs * self._widths[-1]
        return 0 if self.fused else sampled + UNFUSED_BYTES_PER_SCORE * scores

    @cached_property
    def _held(self) -> float:
        features = (self.data.features(name) for name, _, has_features in self.inputs if has_features)
        floats = sum(rows.size * (2 if sp.issparse(rows) else 1) for rows in features if rows is not None)
        return FLOAT * (floats + COPIES_OF_WEIGHTS * self._weights) + GRAPH_BYTES_PER_EDGE * self._whole.edges

    @property
    def _weights(self) -> int:
        settings = self.settings
        matrices = Counter(self.data.nodes.keys())
        if settings.layer != "gcn":
            for kind, relations in self.schema.edge_types.items():
                matrices[kind[0]] += min(relations, settings.num_bases)
        total = 0
        for name, columns, has_features in self.inputs:
            is_embedded = settings.id_width > 0 and not has_features
            widths = [settings.id_width if is_embedded else columns, *self._widths]
            sizes = [before * after for before, after in zip(widths, self._widths, strict=False)]
            total += matrices[name] * (sum(sizes) + settings.variational * sizes[-1])
            total += is_embedded * columns * settings.id_width
        return total
