"""The generated example that ships with the package."""

from importlib.resources import files

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.readers import read_source


def load() -> Dataset:
    return read_source(str(files("hvgae_datasets") / "example" / "graph.yaml"))
