"""Decagon: a relation for each side effect of a pair of drugs, and the proteins that drugs act on."""

import numpy as np
from scipy.sparse import load_npz

from dgl_hvgae.datasets.assemble import matrix_links
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.graph.schema import Relation

ACTS_ON = Relation("drug", "acts_on", "protein")
INTERACTS = Relation("protein", "interacts", "protein")
SIDE_EFFECTS = 1317
LEAST_PAIRS = 500  # published results cover the side effects with this many pairs


def load() -> Dataset:
    folder = fetch("decagon")
    effects = {Relation("drug", f"side_effect_{n}", "drug"): f"drug-sparse-adj/type_{n}" for n in range(SIDE_EFFECTS)}
    links = {
        relation: matrix_links(relation, load_npz(folder / "sym_adj" / f"{stem}.npz"), directed=False)
        for relation, stem in {**effects, ACTS_ON: "drug-protein-sparse-adj", INTERACTS: "protein-sparse-adj"}.items()
    }
    single_drug_effects = load_npz(folder / "node_feature" / "drug-mono-feature.npz").tocsr().astype(np.float32)
    drugs, proteins = load_npz(folder / "sym_adj" / "drug-protein-sparse-adj.npz").shape
    return Dataset(
        {"drug": Nodes(numbered_ids(drugs), features=single_drug_effects), "protein": Nodes(numbered_ids(proteins))},
        links,
        default_targets=tuple(relation for relation in effects if len(links[relation]) >= LEAST_PAIRS),
    )
