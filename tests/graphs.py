"""Small generated datasets for tests."""

import numpy as np
import pandas as pd
import pyarrow as pa

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation

LIKES = Relation("user", "likes", "item")
FOLLOWS = Relation("user", "follows", "user")
TAGGED = Relation("item", "tagged", "tag")


def dataset(sizes, edges, features=None, **link_options):
    """`edges` maps a triple to (sources, targets). Ids are like "user3"."""
    nodes = {
        name: Nodes(pa.array([f"{name}{row}" for row in range(size)]), features=(features or {}).get(name))
        for name, size in sizes.items()
    }
    links = {
        Relation(*triple): merge_links(
            np.asarray(source, int), np.asarray(target, int), within_type=triple[0] == triple[2], **link_options
        )
        for triple, (source, target) in edges.items()
    }
    return Dataset(nodes, links, "test")


def random_pairs(sources, targets, count, seed=0):
    """Exactly `count` distinct pairs."""
    return np.divmod(np.random.default_rng(seed).choice(sources * targets, count, replace=False), targets)


def planted(users=120, items=90, groups=6, seed=0, attributes=True):
    """Node i belongs to group i % groups, and nine links in ten stay inside a group."""
    rng = np.random.default_rng(seed)
    sizes = {"user": users, "item": items, "tag": 2 * groups}

    def pairs(relation, per_source):
        source, size = np.repeat(np.arange(sizes[relation[0]]), per_source), sizes[relation[2]]
        inside = rng.integers(size // groups, size=len(source)) * groups + source % groups
        return source, np.where(rng.random(len(source)) < 0.9, inside, rng.integers(size, size=len(source)))

    edges = {LIKES: pairs(LIKES, 10), FOLLOWS: pairs(FOLLOWS, 3), TAGGED: pairs(TAGGED, 2)}
    item_features = np.eye(groups)[np.arange(items) % groups] + 0.2 * rng.normal(size=(items, groups))
    return dataset(sizes, edges, {"item": item_features.astype(np.float32)} if attributes else None)


def family_triples(families=40, seed=0, prefix=""):
    """People in families of three generations. A few facts are drawn, and the other relations follow from them."""
    rng, rows = np.random.default_rng(seed), []
    for family in range(families):
        elder, *parents = (f"{prefix}p{family}.{at}" for at in range(3))
        town = rng.integers(8)
        rows += [(parents[0], "sibling", parents[1]), (parents[1], "sibling", parents[0])]
        for parent, other in (parents, parents[::-1]):
            rows.append((elder, "parent", parent))
            for child in (f"{parent}.{at}" for at in range(rng.integers(1, 3))):
                rows += [(parent, "parent", child), (elder, "grandparent", child), (child, "has uncle", other)]
                rows += [(child, "born in", f"{prefix}town{town}"), (child, "speaks", f"{prefix}language{town % 4}")]
    return pd.DataFrame(rows, columns=["head", "relation", "tail"])
