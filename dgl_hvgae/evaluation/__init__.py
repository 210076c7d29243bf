"""How well a scorer finds held-out links, and how far its figures can be trusted."""

from dgl_hvgae.evaluation.protocol import evaluate
from dgl_hvgae.evaluation.result import Evaluation

__all__ = ["Evaluation", "evaluate"]
