"""A model that was trained by the ranking recipe."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from dgl_hvgae.config import with_options
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Index, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.labels import Labels, NodeLabels
from dgl_hvgae.graph.packing import unpack
from dgl_hvgae.models.autoencoder.model import AutoencoderModel, attention_by_link, drawn_attention
from dgl_hvgae.models.autoencoder.ranking.graph import Degrees, GraphReader
from dgl_hvgae.models.autoencoder.ranking.inputs import InputShape
from dgl_hvgae.models.autoencoder.ranking.network import NetworkInput, Parts, RankingNetwork
from dgl_hvgae.models.autoencoder.ranking.refit import Witnesses
from dgl_hvgae.models.autoencoder.ranking.scorer import INDEX_KEY, RankingScorer
from dgl_hvgae.models.autoencoder.ranking.settings import RankingSettings
from dgl_hvgae.models.autoencoder.ranking.visitors import VisitorEncoder
from dgl_hvgae.models.base import Attention, Embedding, Model
from dgl_hvgae.models.trained_rows import chained, erased, split_trained_rows, with_trained_rows
from dgl_hvgae.nn import Latent
from dgl_hvgae.nn.message_index import edge_weights
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.storage.codec import State
from dgl_hvgae.training.loop import torch_seed


@dataclass(frozen=True, eq=False)
class RankingModel(Model):
    """`network` has seen training links only. `refitted` has also seen the test links, for which `witnesses` stand.

    A graph that lacks those links, such as the one that evaluation gives, is always answered by `network`. The weights
    are kept on the CPU, and `device` is where the top k are searched.
    """

    network: RankingNetwork
    labels: Labels | None = None  # those that it was trained with, by the rows of the training graph
    refitted: RankingNetwork | None = None
    witnesses: Witnesses | None = None
    trained_rows: Mapping[str, Ints] | None = None
    device: torch.device | None = None

    def _network_for(self, data: Dataset) -> RankingNetwork:
        if self.refitted is not None and self.witnesses is not None and self.witnesses.are_in(data, self.trained_rows):
            return self.refitted
        return self.network

    def _infer(self, data: Dataset) -> tuple[RankingNetwork, NetworkInput, dict[str, Latent]]:
        network = self._network_for(data)
        given = network.read(data, self.trained_rows)
        return network, given, network.infer(given, network.inputs.attributes(data))

    def scorer(self, data: Dataset) -> Scorer:
        return self.indexed_scorer(data, {})

    def indexed_scorer(self, data: Dataset, index: Index) -> Scorer:
        if INDEX_KEY in index:
            network, (means, counts) = self._network_for(data), unpack(index[INDEX_KEY])
            degrees = {name: Degrees(*each) for name, each in counts.items()}
        else:
            network, given, latents = self._infer(data)
            means, degrees = {name: latent.mean.numpy() for name, latent in latents.items()}, given.degrees
        visitors = VisitorEncoder(network, data, self.trained_rows) if network.settings.layer == "hgcn" else None
        return RankingScorer(network, means, degrees, self.device, visitors)

    def embed(self, data: Dataset) -> dict[str, Embedding]:
        return {
            name: Embedding(mean.numpy(), (torch.zeros_like(mean) + (0 if log_std is None else log_std.exp())).numpy())
            for name, (mean, log_std) in self._infer(data)[2].items()
        }

    @torch.no_grad()
    def node_columns(self, data: Dataset, node_type: str, embedding: Embedding) -> dict[str, pa.Array]:
        """Each node's `cluster` under a prior that has components, and its likeliest `label` if labels were given."""
        network, mean, columns = self._network_for(data), torch.from_numpy(embedding.mean), {}
        if callable(cluster := getattr(network.prior, "cluster", None)):
            columns["cluster"] = pa.array(cluster(mean).numpy())
        if self.labels:
            labels = [None] * len(mean)
            if node_type in self.labels:
                classes = network.classify(node_type, mean).argmax(1).numpy()
                labels = np.array(self.labels[node_type].names, object)[classes].tolist()
            columns["label"] = pa.array(labels, pa.string())
        return columns

    def sampled_scorers(self, data: Dataset, count: int, seed: int) -> Iterator[Scorer]:
        is_bayesian = self.network.settings.layer == "hetsann-bam"
        if not (is_bayesian or self.network.settings.variational):
            return
        network, given, latents = self._infer(data)
        for draw in range(count):
            with torch_seed(seed, "posterior", draw), torch.no_grad():
                if is_bayesian:
                    latents = drawn_attention(network).infer(given, network.inputs.attributes(data))
                draws = {name: latent.sample().numpy() for name, latent in latents.items()}
            yield RankingScorer(network, draws, given.degrees, self.device)

    @torch.no_grad()
    def attention(self, data: Dataset) -> Attention | None:
        network = self._network_for(data)
        if not network.settings.attends:
            return None
        given, layer = network.read(data, self.trained_rows), network.get_submodule("encoder.layers.0")
        inputs = network.inputs(given.ids, network.inputs.attributes(data))
        _, weights = layer(given.graph, inputs, get_attention=True, edge_weight=edge_weights(given.graph))
        to_target, to_source, to_self = attention_by_link(network.reader.schema, network.reader.evidence(data), weights)
        return Attention(
            {key: to_target[key] for key in data.links}, {key: to_source[key] for key in data.links}, to_self
        )

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> Model:
        return replace(self, trained_rows=chained(self.trained_rows, trained_rows))

    def state(self) -> State:
        """Nothing is stored of a node that has been removed since training."""
        network, arrays, rows = self.network, {}, self.trained_rows
        for prefix, weights in (("network", network), ("refitted", self.refitted)):
            for name, values in weights.state_dict().items() if weights else ():
                arrays[f"{prefix}.{name}"] = values.numpy().copy()  # a custom module may share a tensor
            for at, name in enumerate(network.inputs.shapes if weights else ()):
                key = f"{prefix}.inputs.embeddings.{at}"
                arrays[key] = arrays[key] if rows is None else erased(arrays[key], rows[name])
        if self.witnesses:
            arrays["witnesses"] = self.witnesses.without_removed(rows)
        for position, (name, known) in enumerate((self.labels or {}).items()):
            is_kept = slice(None) if rows is None else np.isin(known.rows, rows[name])
            arrays[f"labels.{position}"] = np.array([known.rows[is_kept], known.classes[is_kept]])
        settings = {
            "recipe": "ranking",
            "options": asdict(network.settings),
            "nodes": [[name, *shape] for name, shape in network.inputs.shapes.items()],
            "graph": network.reader.to_json(),
            "labels": [[name, list(known.names)] for name, known in (self.labels or {}).items()],
        }
        return with_trained_rows(State(settings, arrays), rows)

    @classmethod
    def from_state(cls, state: State, **parts: Any) -> Model:
        """`parts` are those of `Parts`. The state of the paper's recipe gives that recipe's model."""
        (stored, arrays), trained_rows = split_trained_rows(state)
        if stored.get("recipe") != "ranking":
            if parts:
                raise InputError(f"This model was trained without custom parts. Leave {next(iter(parts))}= out.")
            return AutoencoderModel.from_state(state)
        labels = {
            name: NodeLabels(arrays[f"labels.{at}"][0], arrays[f"labels.{at}"][1], tuple(names))
            for at, (name, names) in enumerate(stored["labels"])
        }
        shapes, reader = (
            {name: InputShape(0, attributes) for name, _, attributes in stored["nodes"]},
            GraphReader.from_json(stored["graph"]),
        )
        with torch_seed(0):  # the discarded initial weights must not move the caller's random stream
            settings = with_options(RankingSettings(), stored["options"])
            network = RankingNetwork(shapes, reader, settings, Parts(**parts), labels).eval()
        if "witnesses" not in arrays:
            return cls(_loaded(network, state, "network."), labels, trained_rows=trained_rows)
        refitted, witnesses = (
            _loaded(deepcopy(network), state, "refitted."),
            Witnesses(reader.targets, arrays["witnesses"]),
        )
        return cls(_loaded(network, state, "network."), labels, refitted, witnesses, trained_rows)


def _loaded(network: RankingNetwork, state: State, prefix: str) -> RankingNetwork:
    """`network` was built for no nodes. It takes the id embeddings where they lie, as only an encoding reads them."""
    weights = {name.removeprefix(prefix): values for name, values in state.arrays.items() if name.startswith(prefix)}
    tables = {name: values for name, values in weights.items() if name.startswith("inputs.embeddings.")}
    weights.update((name, values[:0]) for name, values in tables.items())
    try:
        network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    except RuntimeError as error:
        reason = " ".join(str(error).split()[:40])
        raise InputError(f"The stored weights do not fit the modules. Build them as in training. ({reason})") from error
    network.inputs.adopt([tables[f"inputs.embeddings.{at}"] for at in range(len(tables))])
    return network
