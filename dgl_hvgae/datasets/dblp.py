"""DBLP's four research areas: HeCo's links and word vectors, under the ids and names of MAGNN's raw files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dgl_hvgae.datasets.assemble import from_ids, read_numbers
from dgl_hvgae.datasets.download import fetch
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

WRITTEN_BY = Relation("paper", "written_by", "author")
HAS_TERM = Relation("paper", "has_term", "term")
PUBLISHED_IN = Relation("paper", "published_in", "venue")


def load() -> Dataset:
    folder = fetch("dblp")
    names = {
        node_type: _names(folder / table)
        for node_type, table in (("paper", "paper.txt"), ("author", "author_label.txt"), ("venue", "conf.txt"))
    }
    # HeCo numbers each type by ascending raw id, and keeps the papers of the labelled authors.
    papers, authors = read_numbers(folder / "paper_author.txt")
    ids = {node_type: np.sort(list(names[node_type])) for node_type in ("author", "venue")}
    ids["paper"] = np.unique(papers[np.isin(authors, ids["author"])])
    vectors = np.load(folder / "t_feat.npz").astype(np.float32)  # a plain array, whatever its name says
    ids["term"] = np.arange(len(vectors))

    ends = {}
    for relation, table in ((WRITTEN_BY, "pa.txt"), (HAS_TERM, "pt.txt"), (PUBLISHED_IN, "pc.txt")):
        paper, other = read_numbers(folder / table)
        ends[relation] = ids["paper"][paper], ids[relation.target_type][other]
    data = from_ids(ends, names)
    # A title's words are the paper's term links, so every feature but the terms' own is derived from links.
    derived = {"paper": HAS_TERM, "author": WRITTEN_BY, "venue": PUBLISHED_IN}
    nodes = {
        node_type: replace(members, derived_from=derived.get(node_type)) for node_type, members in data.nodes.items()
    }
    return replace(data, nodes={**nodes, "term": replace(nodes["term"], features=vectors)})


def _names(path: Path) -> dict[int, str]:
    rows = (line.split("\t") for line in path.read_text(encoding="latin-1").split("\n") if line)
    return {int(row[0]): row[-1].strip() for row in rows}
