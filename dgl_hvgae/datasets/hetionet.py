"""The four relations of Hetionet v1.0 among compounds, genes and diseases that its source tables hold in full."""

from collections import defaultdict

import numpy as np

from dgl_hvgae.datasets.assemble import Ids, from_ids, read_columns
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

BINDS = Relation("compound", "binds", "gene")
ASSOCIATES = Relation("disease", "associates", "gene")
INDICATIONS = {"DM": Relation("compound", "treats", "disease"), "SYM": Relation("compound", "palliates", "disease")}
NO_INDICATION = "NOT"  # curators found that the compound neither treats nor palliates the disease


def load() -> Dataset:
    folder = fetch("hetionet")
    names: dict[str, dict[str, str]] = defaultdict(dict)
    for typed_id, name in zip(*read_columns(folder / "nodes.tsv", "id", "name"), strict=True):
        kind, _, node = typed_id.partition("::")
        names[kind.lower()][node] = name

    pairs = {
        relation: list(zip(*read_columns(folder / table, source, "entrez_gene_id"), strict=True))
        for relation, table, source in (
            (BINDS, "CbG-binding.tsv", "drugbank_id"),
            (ASSOCIATES, "DaG-association.tsv", "doid_id"),
        )
    }
    pairs = {
        relation: [pair for pair in listed if _is_named(pair, relation, names)] for relation, listed in pairs.items()
    }
    indications = list(
        zip(*read_columns(folder / "indications.tsv", "drugbank_id", "doid_id", "category"), strict=True)
    )
    options = {}
    for category, relation in INDICATIONS.items():
        rows = [row for row in indications if row[2] in (category, NO_INDICATION) and _is_named(row, relation, names)]
        pairs[relation] = [row[:2] for row in rows]
        options[relation] = {"negative": np.array([row[2] == NO_INDICATION for row in rows])}

    ends: dict[Relation, tuple[Ids, Ids]] = {
        relation: ([source for source, _ in listed], [target for _, target in listed])
        for relation, listed in pairs.items()
    }
    return from_ids(ends, {node_type: names[node_type] for node_type in ("compound", "gene", "disease")}, options)


def _is_named(row: tuple[str, ...], relation: Relation, names: dict[str, dict[str, str]]) -> bool:
    """Whether both ends, which are the row's first two cells, are nodes of Hetionet."""
    return row[0] in names[relation.source_type] and row[1] in names[relation.target_type]
