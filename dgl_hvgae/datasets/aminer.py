"""Two subsets of AMiner: HetSANN's, with features, and HetGNN's, with years."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.io import loadmat

from dgl_hvgae.datasets.assemble import from_ids, matrix_links, read_numbers
from dgl_hvgae.datasets.dblp import PUBLISHED_IN, WRITTEN_BY
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.datasets.planetoid import CITES
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.graph.schema import Relation

COLLABORATES = Relation("author", "collaborates", "author")
YEAR_ZERO = 2005


def load() -> Dataset:
    matrices = loadmat(fetch("aminer") / "Aminer_processed.mat")
    nodes = {}
    for node_type, key in (("paper", "PvsF"), ("author", "AvsF")):
        stored = matrices[key]
        features = np.ascontiguousarray(stored.toarray() if sp.issparse(stored) else stored, np.float32)
        nodes[node_type] = Nodes(numbered_ids(len(features)), features=features)
    links = {
        relation: matrix_links(relation, matrices[key], directed=relation != COLLABORATES)
        for relation, key in ((WRITTEN_BY, "PvsA"), (CITES, "PvsP"), (COLLABORATES, "AvsA"))
    }
    return Dataset(nodes, links)


def load_hetgnn() -> Dataset:
    folder = fetch("aminer-hetgnn")
    authorship = np.hstack([_read_lists(folder / f"p_a_list_{part}.txt") for part in ("train", "test")])
    citations = _read_lists(folder / "p_p_citation_list.txt")
    columns = {
        WRITTEN_BY: authorship,
        CITES: citations[:, citations[0] != citations[1]],
        PUBLISHED_IN: read_numbers(folder / "p_v.txt", ","),
    }
    dated, offset = read_numbers(folder / "p_time.txt")
    year = np.zeros(dated.max() + 1)
    year[dated] = YEAR_ZERO + offset
    return from_ids(
        {relation: (paper, other) for relation, (paper, other) in columns.items()},
        options={relation: {"time": year[paper]} for relation, (paper, _) in columns.items()},
    )


def _read_lists(path: Path) -> Ints:
    """The two columns that lines of `paper:id,id,...` stand for."""
    lines = (line.split(":") for line in path.read_text(encoding="ascii").split())
    return np.array([(int(paper), int(other)) for paper, others in lines for other in others.split(",")]).T
