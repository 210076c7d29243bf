"""Every model by name. Entries are import paths, so listing them costs no torch import."""

from dataclasses import dataclass, replace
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
        summary, "dgl_hvgae.models.autoencoder.fit:fit", "dgl_hvgae.models.autoencoder.model:AutoencoderModel"
    )


def _baseline(summary: str, module: str, model: str = "table:TableModel") -> ModelEntry:
    return ModelEntry(summary, f"dgl_hvgae.models.baselines.{module}:fit", f"dgl_hvgae.models.baselines.{model}")


def _simple(summary: str) -> ModelEntry:
    return _baseline(summary, "simple", "simple:SimpleModel")


def _featureless(name: str) -> ModelEntry:
    return replace(_autoencoder(f"{name} with identity features"), fit="dgl_hvgae.models.baselines.featureless:fit")


MODELS: dict[str, ModelEntry] = {
    "evidence": ModelEntry(
        "a reranker over paths, linear models, attributes and a variational encoder",
        "dgl_hvgae.models.evidence.fit:fit",
        "dgl_hvgae.models.evidence.model:EvidenceModel",
    ),
    "gae": _autoencoder("GCN auto-encoder on the graph with its types erased"),
    "gvae": _autoencoder("gae with a Gaussian latent"),
    "h-gvae": _autoencoder("gvae with a transform for each relation"),
    "hetsann": _autoencoder("attention across all of a node's relations, with a Gaussian latent"),
    "hetsann-bam": _autoencoder("hetsann with Bayesian attention in place of the Gaussian latent"),
    "popularity": _simple("the targets with the most links"),
    "rp3beta": _simple("a random walk of three steps, damped by popularity"),
    "ease": _simple("a linear auto-encoder, solved exactly"),
    "als": _simple("matrix factorisation by alternating least squares"),
    "gae-featureless": _featureless("gae"),
    "gvae-featureless": _featureless("gvae"),
    "han": _baseline("attention within and across meta-paths", "han", "han:HanModel"),
    "node2vec": _baseline("skip-gram on biased walks, then logistic regression", "node2vec"),
    "deepwalk": _baseline("node2vec with uniform walks", "node2vec"),
    "spectral": _baseline("eigenvectors of the normalised Laplacian", "spectral"),
}


def model_entry(name: str) -> ModelEntry:
    check_choice("model", name, list(MODELS))
    return MODELS[name]
