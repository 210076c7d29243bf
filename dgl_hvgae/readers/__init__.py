"""A user's files and objects as a dataset. Nothing here imports torch."""

from dgl_hvgae.readers.sources import read_source

__all__ = ["read_source"]
