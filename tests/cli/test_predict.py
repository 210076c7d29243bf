import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.graphs import planted, random_pairs
from tests.tables import edge_rows, read_result, write_csv

ODD_IDS = ["nan", "NA", "null", "007", "7", "7.0", "@name", "-5", "a,b", 'say "hi"', "é", "=1+1", "-2+3", "@SUM(A1)"]
PAIR = ("source", "target")


def train_on_ids(hvgae, folder, ids):
    source, target = random_pairs(len(ids), 30, 8 * len(ids))
    write_csv(folder / "edges.csv", [("a", ids[i], "r", "b", f"b{j}") for i, j in zip(source, target, strict=True)])
    hvgae("train edges.csv -o run --model gae --epochs 1")


def test_ids_come_out_as_they_went_in_and_read_back(hvgae, tmp_path):
    train_on_ids(hvgae, tmp_path, ODD_IDS)
    assert "apostrophe" in hvgae("predict run --top-k 2 -o top.csv").stderr
    top = read_result((tmp_path / "top.csv").read_text())
    assert set(top.source) == {*ODD_IDS[:-3], "'=1+1", "'-2+3", "'@SUM(A1)"}
    for name in ("top.csv", "top.tsv", "top.csv.gz", "top.parquet", "top.xlsx"):
        hvgae(f"predict run --top-k 2 -o {name}")
        pd.testing.assert_frame_equal(
            read_result(hvgae(f"predict run --pairs {name}").stdout), top.assign(known=False), atol=1e-5
        )
    assert set(pd.read_parquet(tmp_path / "top.parquet").source) == set(ODD_IDS)
    assert list(read_result(hvgae("predict run --top-k 1 --source -5 --source 007").stdout).source) == ["-5", "007"]


def test_an_id_with_and_without_its_apostrophe_is_never_guessed(hvgae, tmp_path):
    train_on_ids(hvgae, tmp_path, ["=A1", "'=A1", "c", "d"])
    hvgae("predict run --top-k 1 -o top.csv")
    assert "both with and without" in hvgae("predict run --pairs top.csv", fails=True).stderr
    hvgae("predict run --top-k 1 -o top.parquet")
    hvgae("predict run --pairs top.parquet -o again.parquet")
    assert set(pd.read_parquet(tmp_path / "again.parquet").source) == {"=A1", "'=A1", "c", "d"}


def test_an_id_that_only_looks_different_is_found_unless_two_look_alike(hvgae, tmp_path):
    train_on_ids(hvgae, tmp_path, ["Müller A", "e\u0301", "\u00e9", "007"])
    (tmp_path / "pairs.csv").write_text("Pairs to check\nTarget;Source\n b1;Mu\u0308ller\xa0A \n", encoding="utf-8")
    assert hvgae("predict run --pairs pairs.csv").stdout.splitlines()[1].startswith("Müller A,b1,")
    assert "no a with the id" in hvgae("predict run --source 'é '", fails=True).stderr
    assert "Did you mean '007'?" in hvgae("predict run --source 7", fails=True).stderr


def test_a_pair_scores_the_same_alone_among_others_and_reversed(hvgae, planted_run, tmp_path):
    pairs = [(f"user{i}", f"item{j}") for i, j in zip(*random_pairs(120, 90, 1001), strict=True)]
    scores = []
    for rows in (pairs[:1], pairs, pairs[::-1]):
        write_csv(tmp_path / "pairs.csv", rows, PAIR)
        scored = read_result(hvgae("predict --relation likes --pairs pairs.csv", planted_run).stdout)
        assert list(zip(scored.source, scored.target, strict=True)) == rows
        scores.append(scored.score[rows.index(pairs[0])])
    assert np.ptp(scores) < 1e-5


def test_an_unknown_id_is_named_with_its_line(hvgae, planted_run, tmp_path):
    write_csv(tmp_path / "pairs.csv", [("user1", f"item{name}") for name in (1, 2, "X", 4, 5)], PAIR)
    result = hvgae("predict --relation likes --pairs pairs.csv -o out.csv", planted_run, fails=True)
    assert "pairs.csv, line 4: there is no item with the id 'itemX'" in result.stderr
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--relation likes --source nobody", "'nobody'"),
        ("--relation loves", "'loves'"),
        ("--relation likes --top-k 0", "--top-k"),
        ("--relation likes --pairs p.csv --top-k 3", "names both ends"),
        ("--relation likes --pairs p.csv -o p.csv", "also an input"),
        ("--relation likes --pairs p.csv", "p.csv: no such file"),
        ("--relation likes -o out.json", "Cannot tell the format"),
        ("--relation likes --coverage 0", "between 0 and 1"),
        ("--relation likes --missing-share 0", "between 0 and 1"),
    ],
)
def test_bad_requests_are_refused(hvgae, planted_run, options, message):
    result = hvgae(f"predict {options}", planted_run, fails=True)
    assert message in result.stderr and result.stdout == ""


def test_newer_tables_bring_new_nodes_and_links(hvgae, tmp_path):
    rows = edge_rows(planted())
    write_csv(tmp_path / "edges.csv", rows)
    hvgae("train edges.csv -o run --model h-gvae --epochs 3 --target likes")
    best = read_result(hvgae("predict run --source user0").stdout).target[0]
    write_csv(tmp_path / "newer.csv", [("user", name, "likes", "item", best) for name in ("new", "user0")] + rows)
    assert "--data" in hvgae("predict run --source new", fails=True).stderr
    top = read_result(hvgae("predict run --source new --source user0 --data newer.csv").stdout)
    assert len(top) == 20 and best not in set(top.target)
    assert "new" in set(read_result(hvgae("embed run --data newer.csv --type user").stdout).id)


def test_embed_writes_every_node(hvgae, planted_run, planted_model, tmp_path):
    hvgae("embed -o vectors.parquet", planted_run)
    pd.testing.assert_frame_equal(pq.read_table(tmp_path / "vectors.parquet").to_pandas(), planted_model.embed())
    assert "Did you mean 'user'?" in hvgae("embed --type users", planted_run, fails=True).stderr
