"""How well a scorer finds held-out links, and how far its figures can be trusted.

The two names load on first use, so that `hvgae --help` and prediction do not pay for baselines and the audit.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dgl_hvgae.evaluation.protocol import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.protocol"), name)
