import json

import numpy as np
import pytest

import dgl_hvgae as hv
from dgl_hvgae.benchmark import benchmark
from dgl_hvgae.errors import InputError, StorageError
from tests.graphs import LIKES, dataset, planted, random_pairs

DATED = dataset({"user": 40, "item": 30}, {LIKES: random_pairs(40, 30, 400)}, time=np.arange(400))


@pytest.mark.parametrize(("data", "tested"), [(planted(), len(planted().links[LIKES])), (DATED, 120)])
def test_a_row_is_the_mean_of_what_eval_gives_each_fold(data, tested):
    [row] = benchmark({"mine": data}, ["rp3beta"], folds=3, targets="likes").rows
    folds = hv.cross_validation_splits(data, 3, targets="likes")
    figures = [hv.fit(fold, "rp3beta").evaluate(baselines=False, audit=False).overall["ndcg@20"] for fold in folds]
    assert (row["ndcg@20"], row["ndcg@20_deviation"]) == pytest.approx((np.mean(figures), np.std(figures, ddof=1)))
    assert (row["runs"], row["folds"], row["test_links"]) == (3, 3, tested)


@pytest.mark.parametrize(
    ("folds", "stored", "splits"), [(3, False, 6), (3, True, 6), (None, False, 2), (None, True, 1)]
)
def test_each_repeat_draws_new_splits_of_the_kind_asked_for(folds, stored, splits):
    seen = []

    def notes_task(task, seed):
        seen.append((task.split.kind, task.targets, task.data.links[LIKES].keys().tobytes()))
        return {name: np.ones((len(nodes), 1)) for name, nodes in task.data.nodes.items()}

    data = hv.split_dataset(planted(), hv.SplitConfig("cold-source"), ["likes"]) if stored else planted()
    benchmark({"mine": data}, {"mine": notes_task}, folds=folds, runs=2, targets=["likes"], split="cold-source")
    assert {each[:2] for each in seen} == {("cold-source", (LIKES,))} and len(set(seen)) == splits


def test_the_command_reuses_finished_folds(hvgae):
    line = "benchmark --dataset example --model popularity --folds 2 --target uses --split random"
    first, again = hvgae(line + " --json"), hvgae(line)
    assert json.loads(first.stdout)["results"][0]["folds"] == 2 and "already" not in first.stderr
    assert "over 2 folds" in again.stdout and "2 of the runs were already there" in again.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 0}, "folds must be"),
        ({"folds": 2, "protocol": "published"}, "fixed split"),
        ({"folds": 2, "split": "time"}, "needs a time column"),
        ({"split": "randon"}, "Did you mean 'random'"),
    ],
)
def test_a_plan_that_cannot_be_followed_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        benchmark({"mine": planted()}, ["popularity"], **options)


def test_the_tables_spare_an_input(tmp_path):
    table = tmp_path / "strict.csv"
    text = "source,target\n" + "".join(f"u{user},i{item}\n" for user, item in np.transpose(random_pairs(20, 20, 150)))
    table.write_text(text)
    with pytest.raises(StorageError, match="also an input"):
        benchmark([table], ["popularity"], runs=1, output=tmp_path)
    assert table.read_text() == text
