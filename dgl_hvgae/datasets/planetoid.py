"""The citation graphs Cora, Citeseer and Pubmed."""

import pickle
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.datasets.assemble import matrix_links, read_numbers
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.errors import StorageError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.graph.schema import Relation

CITES = Relation("paper", "cites", "paper")
ALLOWED_GLOBALS = {
    "__builtin__.list": list,
    "collections.defaultdict": defaultdict,
    "numpy.dtype": np.dtype,
    "numpy.ndarray": np.ndarray,
    "numpy.core.multiarray._reconstruct": np.empty(0).__reduce__()[0],  # its module differs between NumPy 1 and 2
    "scipy.sparse.csr.csr_matrix": sp.csr_matrix,
}


class _DataUnpickler(pickle.Unpickler):
    """The files are Python 2 pickles. This builds their containers and can call nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in ALLOWED_GLOBALS:
            raise StorageError(f"A Planetoid file asks for {module}.{name}, which is not data. Download it again.")
        return ALLOWED_GLOBALS[f"{module}.{name}"]


def load(name: str) -> Dataset:
    data = load_graph(name)
    papers = data.nodes["paper"]
    return replace(data, nodes={"paper": replace(papers, features=_rows(name, "x", len(papers)))})


def load_graph(name: str) -> Dataset:
    neighbours = _unpickle(_file(name, "graph"))
    pairs = np.array([(paper, other) for paper, others in neighbours.items() for other in others])
    matrix = sp.coo_matrix((np.ones(len(pairs)), tuple(pairs.T)))
    return Dataset({"paper": Nodes(numbered_ids(len(neighbours)))}, {CITES: matrix_links(CITES, matrix, False)})


def subjects(name: str) -> Ints:
    """Each paper's class, which no model sees."""
    return _rows(name, "y", len(load_graph(name).nodes["paper"])).toarray().argmax(axis=1)


def _file(name: str, part: str) -> Path:
    return fetch("planetoid", [f"ind.{name}.{part}"]) / f"ind.{name}.{part}"


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy objects to how Python 2 spelled a dtype
        return _DataUnpickler(file, encoding="latin1").load()


def _rows(name: str, kind: str, papers: int) -> sp.csr_matrix:
    """The first papers' rows, then the others' at the places that an index lists. Some Citeseer papers have none."""
    first, others = (sp.csr_matrix(_unpickle(_file(name, part + kind))) for part in ("all", "t"))
    places = np.concatenate([np.arange(first.shape[0]), read_numbers(_file(name, "test.index"))])
    entries = sp.vstack([first, others]).tocoo()
    return sp.csr_matrix((entries.data, (places[entries.row], entries.col)), (papers, first.shape[1]), np.float32)
