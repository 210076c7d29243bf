import numpy as np
import pandas as pd

from dgl_hvgae.graph.links import Part
from dgl_hvgae.readers import read_source


def rows(relation, parts, **more):
    ends = {"source": [f"a{at:03}" for at in range(len(parts))], "target": "b"}
    return pd.DataFrame({**ends, "relation": relation, "split": parts, **more})


def counts(table):
    links = read_source(table).links
    return {key.name: np.bincount(pairs.given_part, minlength=3).tolist() for key, pairs in links.items()}


def test_a_split_with_any_validation_links_stays_as_given():
    table = pd.concat([rows("r", ["train"] * 100 + ["test"]), rows("s", ["train", "valid"])])
    assert counts(table) == {"r": [100, 0, 1], "s": [1, 1, 0]}


def test_a_split_with_none_gives_up_a_share_of_its_training_links_and_spares_small_relations():
    table = pd.concat([rows("r", ["train"] * 100 + ["test"]), rows("s", ["train", "train", "test"])])
    assert counts(table) == {"r": [95, 5, 1], "s": [2, 0, 1]}
    assert counts(rows("s", ["train", "train", "test"])) == {"s": [1, 1, 1]}


def test_validation_links_come_last_where_the_test_links_do():
    table = rows("r", ["train"] * 40 + ["test"], time=range(41))
    (links,) = read_source(pd.concat([table, table])).links.values()
    assert links.time[links.given_part == Part.VALIDATION].tolist() == [38, 39]
    assert links.before(99).given_part.tolist() == links.given_part.tolist()


def test_validation_links_lose_their_reverse_where_the_test_links_do():
    table = rows("r", ["train"] * 100 + ["test"])
    (links,) = read_source(pd.concat([table, table.assign(source="b", target=table.source)])).links.values()
    assert links.directed and Part.VALIDATION in links.given_part
    assert links.given_part[links.find(links.target, links.source)].tolist() == links.given_part.tolist()
