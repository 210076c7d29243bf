"""On a folder of train, valid and test triples, `eval` gives the figures of the literature's protocol."""

import numpy as np
import pytest

import dgl_hvgae as hv
from dgl_hvgae.evaluation import evaluate
from tests.scorers import TableScorer
from tests.tables import REAL_DATA

PARTS = ("train", "valid", "test")


def generated(folder):
    """Relations of very unequal size. One node and one relation are in the test triples alone."""
    rng, relations = np.random.default_rng(0), np.arange(1, 31)
    names = rng.choice(relations, 4000, p=relations**-2.0 / np.sum(relations**-2.0))
    drawn = zip(rng.integers(300, size=4000), names, rng.integers(300, size=4000), strict=True)
    rows = list(dict.fromkeys(f"n{head}\tr{name}\tn{tail}\n" for head, name, tail in drawn if head != tail))
    unseen = ["n1\tr1\tnew\n", "n1\trnew\tn2\n"]
    for part, chosen in zip(PARTS, (rows[1400:], rows[1200:1400], rows[:1200] + unseen), strict=True):
        (folder / f"{part}.txt").write_text("".join(chosen))
    return folder


@pytest.mark.parametrize("name", ["generated", "umls"])
def test_every_test_triple_is_ranked_from_both_ends_and_filtered(tmp_path, name):
    folder = generated(tmp_path) if name == "generated" else REAL_DATA / name
    if not folder.is_dir():
        pytest.skip("the public data sets are not here")
    train, valid, test = (
        [tuple(row.split()) for row in (folder / f"{part}.txt").read_text().splitlines()] for part in PARTS
    )
    data = hv.split_dataset(hv.load_dataset(folder))
    ids = data.nodes["node"].ids.to_pylist()
    table = np.random.default_rng(1).permutation(len(ids) ** 2).reshape(len(ids), -1)
    row, true = {node: at for at, node in enumerate(ids)}, {*train, *valid, *test}
    seen = {word for triple in train for word in triple}

    ranks, is_seen = [], []
    for head, relation, tail in test:
        for rivals in ([(head, relation, node) for node in ids], [(node, relation, tail) for node in ids]):
            scores = [table[row[h], row[t]] for h, r, t in rivals if h != t and (h, r, t) not in true]
            ranks.append(1 + np.count_nonzero(scores > table[row[head], row[tail]]))
            is_seen.append({head, relation, tail} <= seen)
    ranks = np.array(ranks)

    result = evaluate(data, TableScorer(table), baselines=False, audit=False, sources=300)
    found, strict = result.overall, result.overall["unseen_as_misses"]
    assert found["test_links"] == len(test) and strict["links"] == is_seen.count(False) / 2
    assert (found["mrr"], found["hits@10"]) == pytest.approx((np.mean(1 / ranks), np.mean(ranks <= 10)))
    assert strict["mrr"] == pytest.approx(np.mean(is_seen / ranks))
    assert ("count as misses" in str(result)) == (name == "generated")
