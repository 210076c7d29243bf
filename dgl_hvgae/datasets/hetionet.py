"""The four relations of Hetionet v1.0 among compounds, genes and diseases that its source tables hold in full."""

from collections import defaultdict

from dgl_hvgae.datasets.assemble import Ids, from_ids, read_columns
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

BINDS = Relation("compound", "binds", "gene")
ASSOCIATES = Relation("disease", "associates", "gene")
INDICATIONS = {"DM": Relation("compound", "treats", "disease"), "SYM": Relation("compound", "palliates", "disease")}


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
    indications = list(
        zip(*read_columns(folder / "indications.tsv", "drugbank_id", "doid_id", "category"), strict=True)
    )
    for category, relation in INDICATIONS.items():
        pairs[relation] = [(compound, disease) for compound, disease, own in indications if own == category]

    ends: dict[Relation, tuple[Ids, Ids]] = {}
    for relation, own in pairs.items():
        sources, targets = (names[node_type] for node_type in relation.ends())
        inside = [(source, target) for source, target in own if source in sources and target in targets]
        ends[relation] = [source for source, _ in inside], [target for _, target in inside]
    return from_ids(ends, {node_type: names[node_type] for node_type in ("compound", "gene", "disease")})
