"""Every model by name. Entries are import paths, so listing them costs no torch import."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from dgl_hvgae.config import check_choice


@dataclass(frozen=True)
class ModelEntry:
    """`fit(task, config, session)` returns an instance of `model`, a `models.base.Model`.

    Each is the object itself or its import path, "package.module:name".
    """

    summary: str
    fit: Any
    model: Any

    def load_fit(self) -> Any:
        return resolve_name(self.fit) if isinstance(self.fit, str) else self.fit

    def load_model(self) -> Any:
        return resolve_name(self.model) if isinstance(self.model, str) else self.model


def _autoencoder(summary: str) -> ModelEntry:
    return ModelEntry(
        summary, "dgl_hvgae.training.autoencoder:fit", "dgl_hvgae.models.autoencoder.model:AutoencoderModel"
    )


MODELS: dict[str, ModelEntry] = {
    "evidence": ModelEntry(
        "variational encoder, with a decoder that sees the paths between two nodes",
        "dgl_hvgae.training.evidence:fit",
        "dgl_hvgae.models.evidence.model:EvidenceModel",
    ),
    "gae": _autoencoder("GCN auto-encoder on the graph with its types erased"),
    "gvae": _autoencoder("gae with a Gaussian latent"),
    "h-gvae": _autoencoder("gvae with a transform for each relation"),
    "hetsann": _autoencoder("attention across all of a node's relations, with a Gaussian latent"),
    "hetsann-bam": _autoencoder("hetsann with Bayesian attention in place of the Gaussian latent"),
}


def model_entry(name: str) -> ModelEntry:
    check_choice("model", name, list(MODELS))
    return MODELS[name]
