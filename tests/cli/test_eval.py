import json

from tests.graphs import planted
from tests.tables import edge_rows, write_csv

FIGURES = ("auc", "ap", "mrr", "hits@10", "ndcg@20", "recall@20", "test_links")


def figures(report):
    return {
        label: [own[name] for name in FIGURES]
        for label, own in {**report["relations"], "overall": report["overall"]}.items()
    }


def test_eval_repeats_what_train_reported_though_the_best_epoch_is_not_the_last(hvgae, tmp_path):
    write_csv(tmp_path / "edges.csv", edge_rows(planted()))
    trained = json.loads(hvgae("train edges.csv -o run --model h-gvae --preset paper --epochs 120 --json").stdout)
    assert trained["training"]["best_epoch"] < 120
    first, second = (json.loads(hvgae("eval run --json").stdout) for _ in range(2))
    assert first == second
    assert figures(first) == figures(trained)
    assert {"popularity", "rp3beta", "ease"} <= set(first["baselines"])
    assert first["relations"]["likes"]["calibration"]["found"] > 0


def test_the_screen_leads_with_the_verdict_and_negatives_choose_the_headline(hvgae, planted_run):
    screen = hvgae("eval", planted_run).stdout
    assert screen.startswith("On 'likes', ")
    assert all(
        word in screen for word in ("RP3β", "similar attributes", "near misses", "by kind of test link", "overall")
    )
    overall = json.loads(hvgae("eval --negatives any --json", planted_run).stdout)["overall"]
    assert list(overall["negatives"]) == ["any", "degree", "typed", "hard"]
    assert overall["auc"] == overall["negatives"]["any"]["auc"]


def test_a_folder_that_is_no_run_is_refused(hvgae):
    assert "nowhere" in hvgae("eval nowhere", fails=True).stderr
