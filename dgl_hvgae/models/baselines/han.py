"""HAN (Wang et al., 2019): attention within each meta-path's graph, then across meta-paths; inner-product decoder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from dgl_hvgae.config import Count, TrainConfig, with_options
from dgl_hvgae.graph.arrays import Floats, Ints, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.inputs import Inputs, NodeInput, node_inputs
from dgl_hvgae.models.autoencoder.network import ACTIVATIONS, adjust_start
from dgl_hvgae.models.autoencoder.settings import AutoencoderSettings, FitSettings
from dgl_hvgae.models.autoencoder.whole_graph import fit_whole_graph
from dgl_hvgae.models.base import Embedding, Model
from dgl_hvgae.models.baselines.meta_paths import choose_paths, path_neighbours
from dgl_hvgae.models.baselines.untyped import as_points
from dgl_hvgae.models.encoded import EncodedModel
from dgl_hvgae.models.trained_rows import chained, split_trained_rows, with_trained_rows
from dgl_hvgae.nn import Latent
from dgl_hvgae.nn.attention import Neighbourhoods, attend
from dgl_hvgae.nn.csr import CSRIndex
from dgl_hvgae.nn.features import FeatureDict, NodeFeatures, dropout
from dgl_hvgae.storage.codec import State
from dgl_hvgae.training.loop import torch_seed
from dgl_hvgae.training.session import Session

SEMANTIC_WIDTH = 32
NEGATIVE_SLOPE = 0.2


@dataclass(frozen=True)
class HanSettings(FitSettings):
    learning_rate: float = 0.005
    meta_paths: tuple[Any, ...] = ()  # each a list of node types
    neighbours: Count = 20  # the most that a node has along one meta-path
    widths: tuple[int, ...] = (32,)
    heads: tuple[int, ...] = (5, 3)  # the last `len(widths)` are used
    last_activation: str = "none"
    dropout: float = 0.0
    init_gain: float = 1.0
    shared_init: bool = False
    scaling: str = "shrink"
    feature_factor: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.shared()

    def shared(self) -> AutoencoderSettings:
        """The options that mean the same as `hetsann`'s, checked as those are."""
        options = {name: value for name, value in vars(self).items() if name not in ("meta_paths", "neighbours")}
        return AutoencoderSettings(layer="hetsann", **options)


class HanLayer(nn.Module):
    """One node type's layer. Heads are concatenated before an ELU, or summed in the last layer."""

    def __init__(self, in_feats: int, width: int, heads: int, paths: int, is_last: bool) -> None:
        super().__init__()
        self.is_last = is_last
        self.projection = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_feats, heads * width)))
        self.vectors = nn.Parameter(torch.randn(paths, 1, 2, heads, width) / width**0.5)
        self.semantic = nn.Sequential(
            nn.Linear(width if is_last else heads * width, SEMANTIC_WIDTH),
            nn.Tanh(),
            nn.Linear(SEMANTIC_WIDTH, 1, False),
        )
        self.semantic.requires_grad_(paths > 1)

    def forward(self, graphs: Sequence[CSRIndex], feat: NodeFeatures) -> torch.Tensor:
        table = (feat @ self.projection).unflatten(1, self.vectors.shape[3:])
        one_relation = np.zeros(len(table), np.int32)
        by_path = torch.stack(
            [
                attend(Neighbourhoods(graph, one_relation, NEGATIVE_SLOPE, self.is_last), table, vectors, None)[0]
                for graph, vectors in zip(graphs, self.vectors, strict=True)
            ]
        ).flatten(2)
        if not self.is_last:
            by_path = nn.functional.elu(by_path)
        if len(graphs) == 1:
            return by_path[0]
        importance = self.semantic(by_path).sum(1, keepdim=True) / max(len(table), 1)
        return (importance.softmax(0) * by_path).sum(0)


class Han(nn.Module):
    """`settings.meta_paths` has at least one for every node type."""

    def __init__(self, inputs: list[NodeInput], settings: HanSettings) -> None:
        super().__init__()
        self.node_inputs, self.settings, shared = inputs, settings, settings.shared()
        self.inputs, self.stacks = Inputs(inputs, shared), nn.ModuleList()
        for name, in_feats in self.inputs.widths.items():
            paths, stack = sum(path[0] == name for path in settings.meta_paths), nn.ModuleList()
            for depth, (width, heads) in enumerate(zip(shared.widths, shared.layer_heads, strict=True), 1):
                stack.append(HanLayer(in_feats, width, heads, paths, depth == len(shared.widths)))
                in_feats = width * heads
            self.stacks.append(stack)
        for layers in zip(*(stack.children() for stack in self.stacks), strict=True):
            adjust_start((layer.get_parameter("projection") for layer in layers), shared)

    def graphs(self, data: Dataset) -> dict[str, list[CSRIndex]]:
        graphs: dict[str, list[CSRIndex]] = {name: [] for name in data.nodes}
        for path in self.settings.meta_paths:
            reached = path_neighbours(data, path, self.settings.neighbours, seeded(0, "meta-path", *path))
            graphs[path[0]].append(CSRIndex(reached.indptr, reached.indices, reached.shape[1]))
        return graphs

    def forward(self, graphs: Mapping[str, list[CSRIndex]], prepared: FeatureDict) -> dict[str, Latent]:
        feat: dict[str, Any] = self.inputs(prepared)
        for name, stack in zip(self.inputs.widths, self.stacks, strict=True):
            for layer in stack.children():
                feat[name] = layer(graphs[name], dropout(feat[name], self.settings.dropout, self.training))
        activation = ACTIVATIONS[self.settings.last_activation]
        return {name: Latent(activation(embeddings) if activation else embeddings) for name, embeddings in feat.items()}


def fit(task: Task, config: TrainConfig, session: Session) -> "HanModel":
    settings, data = with_options(HanSettings(), config.options), task.data
    settings = replace(settings, meta_paths=tuple(choose_paths(data, settings.meta_paths)))
    with torch_seed(config.seed, "weights"):
        network = Han(node_inputs(data, True), settings)
    network.inputs.fit(data)
    graphs, prepared = network.graphs(data), network.inputs.prepare(data)
    fit_whole_graph(network, lambda: (network(graphs, prepared), 0.0), task, settings, config, session)
    return HanModel(network)


@dataclass(frozen=True, eq=False)
class HanModel(EncodedModel):
    network: Han
    trained_rows: Mapping[str, Ints] | None = None

    @torch.no_grad()
    def means(self, data: Dataset) -> dict[str, Floats]:
        network = self.network.eval()
        latents = network(network.graphs(data), network.inputs.prepare(data, self.trained_rows))
        return {name: latent.mean.numpy() for name, latent in latents.items()}

    def embed(self, data: Dataset) -> dict[str, Embedding]:
        return as_points(self.means(data))

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> Model:
        return replace(self, trained_rows=chained(self.trained_rows, trained_rows))

    def state(self) -> State:
        network = self.network
        state = State(
            {"options": asdict(network.settings), "nodes": network.node_inputs},
            {name: weights.numpy() for name, weights in network.state_dict().items()},
        )
        return with_trained_rows(state, self.trained_rows)

    @classmethod
    def from_state(cls, state: State) -> Model:
        state, trained_rows = split_trained_rows(state)
        inputs = [NodeInput(*row) for row in state.settings["nodes"]]
        with torch_seed(0):
            network = Han(inputs, with_options(HanSettings(), state.settings["options"]))
        network.load_state_dict({name: torch.tensor(weights) for name, weights in state.arrays.items()})
        return cls(network, trained_rows)
