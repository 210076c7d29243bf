"""The trained default model."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch

from dgl_hvgae.config import with_options
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.autoencoder.model import AutoencoderModel
from dgl_hvgae.models.base import Embedding, Model
from dgl_hvgae.models.evidence.attributes import AttributeCoder
from dgl_hvgae.models.evidence.graph import Attributes, EvidenceGraph
from dgl_hvgae.models.evidence.head import Head
from dgl_hvgae.models.evidence.scorer import EvidenceScorer
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.scoring.inner_product import InnerProductScorer
from dgl_hvgae.storage.codec import State


@dataclass(frozen=True, eq=False)
class EvidenceModel(Model):
    settings: EvidenceSettings
    coders: Mapping[str, AttributeCoder]
    encoder: Model | None
    heads: tuple[Head, ...]

    def scorer(self, data: Dataset) -> EvidenceScorer:
        attributes = Attributes(data, self.coders)
        latent = self.encoder.scorer(attributes.coded(data)) if self.encoder else None
        assert latent is None or isinstance(latent, InnerProductScorer)
        heads = {relation: head for head in self.heads for relation in head.relations}
        return EvidenceScorer(EvidenceGraph(data, attributes), heads, latent)

    def embed(self, data: Dataset) -> dict[str, Embedding]:
        if self.encoder is None:
            raise InputError("This model was trained with encoder=false, so it has no embeddings. Train it with one.")
        return self.encoder.embed(Attributes(data, self.coders).coded(data))

    def sampled_scorers(self, data: Dataset, count: int, seed: int) -> Iterator[EvidenceScorer]:
        """Each draw has its own z, and one of the decoder's members."""
        mean = self.scorer(data)
        draws = self.encoder.sampled_scorers(mean.graph.attributes.coded(data), count, seed) if self.encoder else None
        for draw in range(count):
            latent = next(draws) if draws else None
            assert latent is None or isinstance(latent, InnerProductScorer)
            yield replace(mean, latent=latent, member=draw % self.settings.members)

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> "EvidenceModel":
        return replace(self, encoder=self.encoder.reindexed(trained_rows) if self.encoder else None)

    def state(self) -> State:
        encoder = self.encoder.state() if self.encoder else None
        groups: dict[str, Mapping[str, Floats]] = {"encoder": encoder.arrays if encoder else {}}
        for position, coder in enumerate(self.coders.values()):
            groups[f"coder{position}"] = coder._asdict()
        for position, head in enumerate(self.heads):
            groups[f"head{position}"] = {name: values.numpy() for name, values in head.state_dict().items()}
        settings = {
            "options": asdict(self.settings),
            "coded_types": list(self.coders),
            "encoder": encoder.settings if encoder else None,
            "heads": json.loads(json.dumps([head.to_json() for head in self.heads])),
        }
        return State(settings, {f"{group}.{name}": own[name] for group, own in groups.items() for name in own})

    @classmethod
    def from_state(cls, state: State) -> "EvidenceModel":
        def group(prefix: str) -> dict[str, Floats]:
            names = (name for name in state.arrays if name.startswith(f"{prefix}."))
            return {name.removeprefix(f"{prefix}."): np.array(state.arrays[name]) for name in names}

        stored = state.settings
        settings = with_options(EvidenceSettings(), stored["options"])
        with torch.random.fork_rng([]):  # the discarded initial weights must not move the caller's random stream
            heads = tuple(Head.from_json(head, settings) for head in stored["heads"])
        for position, head in enumerate(heads):
            head.load_state_dict({name: torch.from_numpy(values) for name, values in group(f"head{position}").items()})
        coders = {name: AttributeCoder(**group(f"coder{at}")) for at, name in enumerate(stored["coded_types"])}
        encoder = AutoencoderModel.from_state(State(stored["encoder"], group("encoder"))) if stored["encoder"] else None
        return cls(settings, coders, encoder, heads)
