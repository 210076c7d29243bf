"""Every model by name, built in or registered by a package. Entries are import paths, so listing costs no import."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

from dgl_hvgae.config import DEFAULT_MODEL, SearchSpace, TrainConfig, check_choice
from dgl_hvgae.errors import InputError, InstallError

ENTRY_POINT_GROUP = "hvgae.models"
PARTS = ("encoder", "decoder", "prior")
AUTOENCODER = "dgl_hvgae.models.autoencoder"


@dataclass(frozen=True)
class ModelEntry:
    """`fit(task, config, session)` returns an instance of `model`, a `models.base.Model`.

    Functions, classes and search spaces are each the object itself or its import path, "package.module:name".
    """

    summary: str
    fit: Any
    model: Any
    search_space: Any = None  # what `tune` searches, or a function from the `TrainConfig` to that
    # For a model that goes on to learn held-out links: `fit` with the split dataset in place of the task.
    fit_for_prediction: Any = None
    is_published: bool = False  # it takes the preset `paper`
    takes: tuple[str, ...] = ()  # the keyword arguments of `fit`, among `labels` and `PARTS`
    parts: Mapping[str, Any] = field(default_factory=dict)  # given to `fit` and to `from_state`

    def load_fit(self) -> Any:
        return partial(_resolved(self.fit), **self.load_parts())

    def load_fit_for_prediction(self) -> Any:
        return self.fit_for_prediction and partial(_resolved(self.fit_for_prediction), **self.load_parts())

    def load_model(self) -> Any:
        return _resolved(self.model)

    def load_parts(self) -> dict[str, Any]:
        return {name: _resolved(part) for name, part in self.parts.items()}

    def load_search_space(self, config: TrainConfig) -> SearchSpace | None:
        space = _resolved(self.search_space)
        return space(config) if callable(space) else space


def _resolved(target: Any) -> Any:
    return resolve_name(target) if isinstance(target, str) else target


def autoencoder_entry(summary: str, **parts: Any) -> ModelEntry:
    """An entry for `h-gvae` with another `encoder`, `decoder` or `prior`, each a function or its import path."""
    for name in parts:
        check_choice("part", name, PARTS)
    return ModelEntry(
        summary,
        f"{AUTOENCODER}.ranking.fit:fit",
        f"{AUTOENCODER}.ranking.model:RankingModel",
        f"{AUTOENCODER}.ranking.fit:search_space",
        f"{AUTOENCODER}.ranking.fit:fit_for_prediction",
        is_published=not parts,
        takes=("labels", *PARTS),
        parts=parts,
    )


def _published_autoencoder(summary: str) -> ModelEntry:
    fit, model, space = (
        f"{AUTOENCODER}.{name}" for name in ("fit:fit", "model:AutoencoderModel", "settings:search_space")
    )
    return ModelEntry(summary, fit, model, space, is_published=True)


def _baseline(summary: str, module: str, model: str = "table:TableModel", space: str | None = None) -> ModelEntry:
    folder = "dgl_hvgae.models.baselines"
    search_space = space and f"{folder}.search_spaces:{space}"
    return ModelEntry(summary, f"{folder}.{module}:fit", f"{folder}.{model}", search_space, is_published=bool(space))


def _simple(summary: str) -> ModelEntry:
    return _baseline(summary, "simple", "simple:SimpleModel")


def _featureless(name: str) -> ModelEntry:
    entry = _published_autoencoder(f"{name} with identity features")
    return replace(entry, fit="dgl_hvgae.models.baselines.featureless:fit")


MODELS: dict[str, ModelEntry] = {
    "evidence": ModelEntry(
        "a reranker over paths, linear models, attributes and a variational encoder",
        "dgl_hvgae.models.evidence.fit:fit",
        "dgl_hvgae.models.evidence.model:EvidenceModel",
        "dgl_hvgae.models.evidence.settings:SEARCH_SPACE",
    ),
    "gae": _published_autoencoder("GCN auto-encoder on the graph with its types erased"),
    "gvae": _published_autoencoder("gae with a Gaussian latent"),
    "h-gvae": autoencoder_entry("a convolution with a transform for each relation, and a Gaussian latent"),
    "hetsann": autoencoder_entry("attention across all of a node's relations, with a Gaussian latent"),
    "hetsann-bam": autoencoder_entry("hetsann with Bayesian attention in place of the Gaussian latent"),
    "popularity": _simple("the targets with the most links"),
    "rp3beta": _simple("a random walk of three steps, damped by popularity"),
    "ease": _simple("a linear auto-encoder, solved exactly"),
    "als": _simple("matrix factorisation by alternating least squares"),
    "gae-featureless": _featureless("gae"),
    "gvae-featureless": _featureless("gvae"),
    "han": _baseline("attention within and across meta-paths", "han", "han:HanModel", "HAN"),
    "node2vec": _baseline("skip-gram on biased walks, then logistic regression", "node2vec", space="NODE2VEC"),
    "deepwalk": _baseline("node2vec with uniform walks", "node2vec", space="DEEPWALK"),
    "spectral": _baseline("eigenvectors of the normalised Laplacian", "spectral", space="SPECTRAL"),
}


def registered_models() -> dict[str, Any]:
    """The entry points of installed packages by model name, not yet loaded. None can replace a built-in model."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP) if point.name not in MODELS}


def model_names() -> list[str]:
    return [*MODELS, *registered_models()]


def model_entry(name: str) -> ModelEntry:
    if name in MODELS:
        return MODELS[name]
    check_choice("model", name, model_names())
    point = registered_models()[name]
    try:
        entry = point.load()
    except (ImportError, AttributeError) as error:
        raise InstallError(
            f"The model {name!r} is registered as {point.value}, which does not load: {error}"
        ) from error
    if not isinstance(entry, ModelEntry):
        raise InstallError(f"The model {name!r} is registered as {point.value}, which is not a ModelEntry.")
    return entry


def checked_entry(config: TrainConfig, arguments: Mapping[str, Any] | None = None) -> ModelEntry:
    """The entry of `config.model`, if that takes the preset and the keyword `arguments`."""
    entry = model_entry(config.model)
    if config.horizon is not None:
        _check_forecast(config, arguments or {})
    if config.preset and not entry.is_published:
        raise InputError(f"The model {config.model} has no preset {config.preset}. Leave the preset out.")
    for name in arguments or ():
        if name not in entry.takes:
            others = ", ".join(model for model, other in MODELS.items() if name in other.takes)
            raise InputError(f"The model {config.model} takes no {name}. These do: {others}.")
    return entry


def _check_forecast(config: TrainConfig, arguments: Mapping[str, Any]) -> None:
    if config.model != DEFAULT_MODEL:
        raise InputError(
            f"The model {config.model} cannot forecast: it finds missing links, and knows nothing of repeats. "
            "Leave out the model, or the horizon."
        )
    unused = {"loss": config.loss != "auto", "preset": config.preset, **dict.fromkeys(arguments, True)}
    if name := next((name for name, is_given in unused.items() if is_given), None):
        raise InputError(f"A forecast takes no {name}. Leave that out, or the horizon.")
    if config.device == "cuda":
        raise InputError("A forecast trains on the CPU. Leave out the device.")
