"""Models side by side under one protocol, beside the published figures; and the search for a model's settings."""

from dgl_hvgae.benchmark.results import Results
from dgl_hvgae.benchmark.runner import benchmark
from dgl_hvgae.benchmark.tuning import Tuned, tune

__all__ = ["Results", "Tuned", "benchmark", "tune"]
