"""How many bytes the ranking recipe takes beyond the dataset itself, from counts alone."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import scipy.sparse as sp

from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.footprint import COPIES_OF_WEIGHTS, FLOAT
from dgl_hvgae.models.autoencoder.ranking.graph import GraphReader
from dgl_hvgae.models.autoencoder.ranking.settings import CUSTOM, RankingSettings

GRAPH_BYTES_PER_EDGE = 200  # the graph of a fold and that of validation, each with its indexes
ATTENTION_FLOATS_PER_EDGE = 12  # for each head and layer
COPIES_OF_SCORES = 3


@dataclass(frozen=True, eq=False)
class RankingFootprint:
    """`settings` are resolved. Unless it is `fused`, every edge type has a result for each destination."""

    narrower: ClassVar[str] = "a smaller option width"

    task: Task
    reader: GraphReader
    settings: RankingSettings
    all_pairs: bool = False
    fused: bool = True

    @property
    def whole_graph(self) -> float:
        return self._held + self._loss + self._layers([(self._nodes, self._edges)] * self.settings.num_layers)

    @property
    def mini_batch(self) -> float:
        settings = self.settings
        incoming = max(Counter(kind[2] for kind in self.reader.schema.edge_types).values())
        branching = min(settings.fanout * incoming, self._edges / self._nodes)
        nodes, loads = self._asked, []
        for _ in range(settings.num_layers):
            edges = min(nodes * branching, self._edges)
            nodes = min(nodes + edges, self._nodes)
            loads.append((nodes, edges))
        inference = FLOAT * (settings.num_layers + 2) * self._nodes * self._width
        return self._held + max(self._loss + self._layers(loads), inference)

    @cached_property
    def _nodes(self) -> int:
        return sum(map(len, self.task.data.nodes.values()))

    @cached_property
    def _edges(self) -> int:
        return 2 * sum(map(len, self.reader.evidence(self.task.data).links.values()))

    @property
    def _width(self) -> int:
        return self.settings.width or 0

    @property
    def _candidates(self) -> int:
        most = max(self.task.data.shape(target)[1] for target in self.task.targets)
        return most if self.all_pairs else min(most, self.settings.candidates or 0)

    @property
    def _asked(self) -> float:
        """The nodes in one step's loss: queries, a few answers each, and candidates."""
        return min(4 * self.settings.batch_size + self._candidates, self._nodes)

    @property
    def _loss(self) -> float:
        scores = min(self.settings.batch_size, self._edges) * self._candidates
        scores *= self._width if self.settings.decoder == CUSTOM else 1
        return FLOAT * (COPIES_OF_SCORES * scores + 8 * self._asked * self._width)

    def _layers(self, loads: list[tuple[float, float]]) -> float:
        """Each layer's output waits for the backward pass, which adds gradients of the same size."""
        settings, edge_types = self.settings, self.reader.schema.edge_types
        floats = 4 * max(nodes for nodes, _ in loads) * self._width
        for nodes, edges in loads:
            floats += nodes * self._width + settings.attends * ATTENTION_FLOATS_PER_EDGE * settings.num_heads * edges
            if not self.fused or settings.layer == CUSTOM:
                ends = sum(len(self.task.data.nodes[name]) for kind in edge_types for name in kind[::2])
                floats += self._width * (2 * ends * nodes / self._nodes + 2 * edges * self.reader.bundles)
        return FLOAT * floats

    @cached_property
    def _held(self) -> float:
        features = [nodes.features for nodes in self.task.data.nodes.values() if nodes.features is not None]
        stored = sum(matrix.size * (4 if sp.issparse(matrix) else 2) for matrix in features)
        weights = self._width * (self._nodes + sum(matrix.shape[1] for matrix in features))
        return FLOAT * (stored + COPIES_OF_WEIGHTS * weights) + GRAPH_BYTES_PER_EDGE * self._edges
