"""The whole network of the ranking recipe, with the parts that a user may replace."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.labels import Labels
from dgl_hvgae.models.autoencoder.ranking.decoder import LinkDecoder
from dgl_hvgae.models.autoencoder.ranking.encoder import SkipEncoder
from dgl_hvgae.models.autoencoder.ranking.graph import Degrees, GraphReader
from dgl_hvgae.models.autoencoder.ranking.inputs import InputShape, NodeInputs
from dgl_hvgae.models.autoencoder.ranking.settings import CUSTOM, RankingSettings
from dgl_hvgae.nn import ComplExInteraction, DistMultInteraction, InnerProductInteraction, Latent
from dgl_hvgae.nn.features import FeatureDict
from dgl_hvgae.nn.hgcn import NodeTensors
from dgl_hvgae.nn.priors import GaussianPrior, MixturePrior

INTERACTIONS = {
    "inner-product": InnerProductInteraction,
    "distmult": DistMultInteraction,
    "complex": ComplExInteraction,
}
START_LOG_STD = -1.0, -0.3  # the intercept, and the slope on the log of a node's number of links
LOG_STD_RANGE = -6.0, 1.0
SETTING_OF_PART = {"encoder": "layer", "decoder": "decoder", "prior": "prior"}


class Parts(NamedTuple):
    """Functions that build a user's modules, in place of ours. docs/extending.md gives their interfaces."""

    encoder: Callable[..., nn.Module] | None = None
    decoder: Callable[..., nn.Module] | None = None
    prior: Callable[..., nn.Module] | None = None

    def options(self) -> dict[str, str]:
        """The settings that say which parts are the user's."""
        return {SETTING_OF_PART[name]: CUSTOM for name, make in self._asdict().items() if make is not None}

    def check(self, settings: RankingSettings) -> None:
        for name, make in self._asdict().items():
            if make is None and getattr(settings, SETTING_OF_PART[name]) == CUSTOM:
                raise InputError(
                    f"This model has a custom {name}, and a run holds only its weights. Give the function that builds "
                    f"it, as in hv.load_model(path, {name}=...), or register the model through an entry point."
                )
            if make is not None and getattr(settings, SETTING_OF_PART[name]) != CUSTOM:
                raise InputError(f"This model was trained without a custom {name}. Leave {name}= out.")
            if isinstance(make, nn.Module) or not (make is None or callable(make)):
                raise InputError(f"{name}= takes a function or a class that builds the module, and not {type(make)}.")


class NetworkInput(NamedTuple):
    """One graph, read by a `GraphReader`."""

    graph: Any
    ids: FeatureDict
    degrees: dict[str, Degrees]


class RankingNetwork(nn.Module):
    """Inputs, an encoder, a posterior over each embedding, a prior and a decoder. `settings` are resolved.

    The posterior is N(μ, σ² I). Under `normalize`, μ is the encoder's output at √D, the length of a draw from N(0, I).
    """

    def __init__(
        self,
        shapes: Mapping[str, InputShape],
        reader: GraphReader,
        settings: RankingSettings,
        parts: Parts,
        labels: Labels | None = None,
    ) -> None:
        super().__init__()
        assert settings.width and settings.decoder and settings.score_scale
        parts.check(settings)
        self.reader, self.settings, self.width = reader, settings, settings.width
        self.inputs = NodeInputs(shapes, self.width, settings.dropout)
        sizes = dict.fromkeys(shapes, self.width), self.width, reader.schema.edge_types
        self.encoder = parts.encoder(*sizes[:2], list(sizes[2])) if parts.encoder else SkipEncoder(*sizes, settings)
        interaction = (parts.decoder or INTERACTIONS[settings.decoder])(len(reader.targets), self.width)
        directed = [reader.directed[relation] for relation in reader.targets]
        self.decoder = LinkDecoder(interaction, directed, settings.score_scale, self.width)
        is_mixture = settings.prior == "mixture"
        self.prior = (
            MixturePrior(self.width, settings.components) if is_mixture else (parts.prior or GaussianPrior)(self.width)
        )
        self.log_std_weights = nn.Parameter(torch.tensor(START_LOG_STD).repeat(len(shapes), 1))
        self.labelled_types = list(labels or ())
        self.classifiers = nn.ModuleList(nn.Linear(self.width, len(known.names)) for known in (labels or {}).values())

    @property
    def device(self) -> torch.device:
        return self.log_std_weights.device

    def read(self, data: Dataset, trained_rows: Mapping[str, Ints] | None = None) -> NetworkInput:
        """An id embedding holds what a node's links taught it, so a node whose links are hidden goes without."""
        degrees, ends = self.reader.degrees(data), {name for target in self.reader.targets for name in target.ends()}
        is_used = {name: (counts.in_targets if name in ends else counts.total) > 0 for name, counts in degrees.items()}
        ids = {name: rows.to(self.device) for name, rows in self.inputs.one_hot_ids(is_used, trained_rows).items()}
        return NetworkInput(self.reader.graph(data), ids, degrees)

    def forward(self, graphs: Sequence[Any], ids: FeatureDict, attributes: FeatureDict) -> tuple[NodeTensors, Any]:
        """The encoder's output for each node type, and the KL of its attention. `graphs` has one for each layer."""
        inputs = self.inputs(ids, attributes)
        if self.settings.layer != CUSTOM:
            return self.encoder(graphs, inputs)
        out = {**inputs, **self.encoder(graphs[0].to(self.device), inputs)}  # DGL drops a type that no edge reaches
        for name, values in out.items():
            if values.shape != inputs[name].shape:
                shapes = f"{tuple(inputs[name].shape)} for {name!r}; got {tuple(values.shape)}"
                raise InputError(f"The custom encoder must return the shape {shapes}.")
        return out, 0.0

    def posterior(self, node_type: str, encoded: torch.Tensor, degree: Floats) -> Latent:
        """μ (n, D) and log σ (n, 1), for nodes with the encoder's output `encoded` and `degree` links."""
        if self.settings.normalize:
            lengths = torch.linalg.vector_norm(encoded, dim=1, keepdim=True).clamp_min(1e-12)
            mean = encoded * (math.sqrt(self.width) / lengths)
        else:
            mean = encoded * self.decoder.factor**-0.5  # so that the decoder scores the outputs as they are
        if not self.settings.variational:
            return Latent(mean)
        intercept, slope = self.log_std_weights[list(self.inputs.shapes).index(node_type)]
        return Latent(
            mean, (intercept + slope * torch.from_numpy(degree).to(mean).log1p()).clamp(*LOG_STD_RANGE)[:, None]
        )

    def classify(self, node_type: str, embeddings: torch.Tensor) -> torch.Tensor:
        """The logits (n, classes) of a labelled type's classes."""
        return self.classifiers[self.labelled_types.index(node_type)](embeddings * self.width**-0.25)

    @torch.no_grad()
    def infer(self, given: NetworkInput, attributes: FeatureDict) -> dict[str, Latent]:
        """Every node's posterior, from the whole graph."""
        encoded, _ = self([given.graph] * self.settings.num_layers, given.ids, attributes)
        return {name: self.posterior(name, values, given.degrees[name].total) for name, values in encoded.items()}
