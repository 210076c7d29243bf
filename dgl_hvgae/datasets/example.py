"""The generated example that ships with the package."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np

from dgl_hvgae.datasets.assemble import from_ids, read_columns
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

TABLES = {
    Relation("recipe", "uses", "ingredient"): ("uses.csv", "recipe", "ingredient"),
    Relation("recipe", "cooked_by", "method"): ("cooked_by.csv", "recipe", "method"),
    Relation("ingredient", "goes_with", "ingredient"): ("goes_with.csv", "ingredient", "other"),
}
TASTES = ("sweet", "sour", "salty", "bitter", "savoury", "hot", "rich", "fresh")


def load() -> Dataset:
    folder = Path(str(files("hvgae_datasets") / "example"))
    ends = {relation: tuple(read_columns(folder / table, *columns)) for relation, (table, *columns) in TABLES.items()}
    data = from_ids(ends, options={relation: {"directed": False} for relation in TABLES})
    nodes = dict(data.nodes)
    for name in ("recipe", "ingredient"):
        ids, *tastes = read_columns(folder / f"{name}s.csv", name, *TASTES)
        nodes[name] = replace(nodes[name], features=np.array(tastes, np.float32).T[np.argsort(ids)])
    return replace(data, nodes=nodes)
