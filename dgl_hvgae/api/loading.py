"""Datasets, from wherever they are. Nothing here imports torch."""

import os
import warnings
from pathlib import Path
from typing import Any

from dgl_hvgae.errors import HvgaeWarning
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.storage.atomic import PathLike
from dgl_hvgae.storage.dataset import decode_dataset, encode_dataset
from dgl_hvgae.storage.folder import claimed, is_stored, read_folder


def load_dataset(source: Any, like: Dataset | None = None) -> Dataset:
    """The dataset in a built-in name, a saved dataset or run, a file, a folder of tables or a Python object.

    Only a saved one comes split. With `like`, attributes are encoded as they were for that dataset.
    """
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike) and is_stored(source):
        return decode_dataset(read_folder(source))
    if isinstance(source, str):
        from dgl_hvgae import datasets

        if source in datasets.BUILTIN and not Path(source, "graph.yaml").is_file():
            if Path(source).exists():
                message = f"Reading the built-in data {source!r}. For your own file or folder, write ./{source}"
                warnings.warn(message, HvgaeWarning, stacklevel=2)
            return datasets.load_builtin(source)
    from dgl_hvgae.readers import read_source

    return read_source(source, like)


def save_dataset(data: Dataset, path: PathLike, force: bool = False) -> None:
    """Write the folder that `hvgae preprocess` writes. A dataset that is not split yet gets the default split."""
    with claimed(path, "dataset", force) as publish:
        publish(encode_dataset(split_dataset(data)))
