"""Find the missing links in graphs with many kinds of node.

    import dgl_hvgae as hv
    model = hv.fit("example", targets="uses")
    model.predict("uses", top_k=10)

Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dgl_hvgae.api.comparing import compare
    from dgl_hvgae.api.loading import load_dataset, save_dataset
    from dgl_hvgae.api.trained import TrainedModel, load_model
    from dgl_hvgae.api.training import fit
    from dgl_hvgae.config import SplitConfig
    from dgl_hvgae.errors import HvgaeError, HvgaeWarning
    from dgl_hvgae.graph.cross_validation import cross_validation_splits
    from dgl_hvgae.graph.dataset import Dataset
    from dgl_hvgae.graph.split import split_dataset

__version__ = "0.4.0"

_HOMES = {
    "Dataset": "graph.dataset",
    "HvgaeError": "errors",
    "HvgaeWarning": "errors",
    "SplitConfig": "config",
    "TrainedModel": "api.trained",
    "compare": "api.comparing",
    "cross_validation_splits": "graph.cross_validation",
    "fit": "api.training",
    "load_dataset": "api.loading",
    "load_model": "api.trained",
    "save_dataset": "api.loading",
    "split_dataset": "graph.split",
}

__all__ = [
    "Dataset",
    "HvgaeError",
    "HvgaeWarning",
    "SplitConfig",
    "TrainedModel",
    "compare",
    "cross_validation_splits",
    "fit",
    "load_dataset",
    "load_model",
    "save_dataset",
    "split_dataset",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
