"""What `tune` searches for each model: a list of choices, or a range that is searched on a log scale."""

from typing import Any, NamedTuple


class Range(NamedTuple):
    low: float
    high: float


Space = dict[str, Range | list[Any]]

_ENCODER: Space = {
    "learning_rate": Range(0.002, 0.05),
    "dropout": [0.0, 0.1, 0.2, 0.3, 0.5, 0.7],
    "weight_decay": [0.0, 1e-7, 1e-6, 1e-5],
    "scaling": ["shrink", "l2", "standard"],
    "feature_factor": Range(0.05, 5.0),
    "negatives": [1, 3, 10],
    "link_weight": Range(0.1, 10.0),
    "init_gain": Range(0.3, 30.0),
    "shared_init": [False, True],
    "last_activation": ["none", "tanh", "unit"],
}
_POINT: Space = {**_ENCODER, "hidden_links": [0.0, 0.3, 0.5, 0.7], "activation": ["relu", "elu", "none"]}
_GAUSSIAN: Space = {**_POINT, "log_std_shift": [0.0, -1.0, -2.0, -4.0]}
_ATTENTION: Space = {"attention_dropout": [0.0, 0.2, 0.5]}
_DEEPWALK: Space = {"window": [3, 5, 10], "dimensions": [32, 64, 128], "walks": [5, 10, 20]}

SPACES: dict[str, Space] = {
    "evidence": {
        "max_paths": [8, 16, 32],
        "masked_share": Range(0.03, 0.2),
        "hidden": [16, 24, 48],
        "decoder_epochs": [3, 6, 12],
        "width": [32, 64, 128],
        "dropout": [0.0, 0.2, 0.5],
        "learning_rate": Range(0.005, 0.05),
        "kl_weight": Range(0.0002, 0.02),
        "max_epochs": [12, 24, 48],
    },
    "gae": _POINT,
    "gvae": _GAUSSIAN,
    "gae-featureless": _POINT,
    "gvae-featureless": _GAUSSIAN,
    "h-gvae": _GAUSSIAN,
    "hetsann": {**_GAUSSIAN, **_ATTENTION},
    "hetsann-bam": {**_POINT, **_ATTENTION},
    "han": _ENCODER,
    "node2vec": {**_DEEPWALK, "p": Range(0.25, 4.0), "q": Range(0.25, 4.0)},
    "deepwalk": _DEEPWALK,
    "spectral": {"dimensions": [8, 16, 32, 64, 128, 256]},
}
