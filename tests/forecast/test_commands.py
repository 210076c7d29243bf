import html
import json
import re
from pathlib import Path

import plotly.graph_objects as go
import pytest

from tests.forecast.shops import random_edges
from tests.tables import read_result


def test_train_eval_and_resume(hvgae):
    random_edges([*range(60)] * 6 + [9999]).to_csv("sales.csv", index=False)
    train = "train sales.csv -o run --horizon 10 --epochs 1 --option windows=2"
    result = hvgae(train)
    assert "at 9999" in result.stderr and "Trained a forecast for 10" in result.stdout and "after 49 " in result.stdout
    assert json.loads(hvgae(f"{train} --resume --json").stdout)["training"]["windows"] == 2
    windows = json.loads(hvgae("eval run --windows 2 --json").stdout)["relations"]["bought"]["windows"]
    assert [(each["after"], each["until"]) for each in windows] == [("39", "49"), ("49", "59")]
    assert list(windows[0]["figures"]) == ["model", "again", "popularity", "neighbours"]
    assert "allows a backtest of 4 windows" in hvgae("eval run --windows 5", fails=True).output

    hvgae("report run")
    page = Path("report.html").read_text("utf-8")
    charts = [go.Figure(json.loads(found)) for found in re.findall(r"data-chart='([^']*)'", page)]
    backtest = json.loads(hvgae("eval run --json").stdout)
    assert all(sentence in html.unescape(page) for sentence in backtest["verdict"]) and len(charts) == 7
    by_window = [each["figures"]["model"]["all"]["ndcg@10"] for each in backtest["relations"]["bought"]["windows"]]
    assert list(charts[1].data[0].y) == by_window and "usually every" in page


def test_a_campaign_list(hvgae, forecast_run, forecast):
    listed = read_result(hvgae("predict --target p3 --top-k 30 --new-only --why", forecast_run).stdout)
    assert list(listed.columns) == ["source", "target", "rank", "score", "probability", "repeat", "target_name", "why"]
    assert list(listed.source) == list(forecast.predict(targets="p3", top_k=30, new_only=True).source)
    explained = json.loads(hvgae("explain --json", forecast_run, listed.source[0], "p3").stdout)
    assert explained["reasons"][0] == listed.why[0] and not explained["repeat"]


@pytest.mark.parametrize(
    "line",
    [
        "embed RUN",
        "compare RUN RUN",
        "relations RUN c1 p1",
        "predict RUN --doubtful 3",
        "predict RUN --coverage 0.9",
        "predict RUN --intervals",
        "predict RUN --missing-share 0.1",
        "predict RUN --via viewed",
        "explain RUN c1 p1 --missing-share 0.2",
        "eval RUN --negatives hard",
        "eval RUN --both-ends",
        "eval RUN --labels classes.csv",
    ],
)
def test_what_makes_no_sense_for_a_forecast_says_so(hvgae, forecast_run, line):
    assert re.search("[aA] forecast", hvgae(line.replace("RUN", forecast_run.as_posix()), fails=True).output)


def test_an_ordinary_run_has_no_windows_and_only_new_links(hvgae, planted_run):
    assert "Only a forecast has windows" in hvgae("eval --windows 2", planted_run, fails=True).output
    line = "predict --relation likes --source user0"
    assert hvgae(f"{line} --new-only", planted_run).stdout == hvgae(line, planted_run).stdout


@pytest.mark.parametrize("command", ["tune example -o tuned.yaml", "benchmark"])
def test_a_study_does_not_ignore_a_horizon(hvgae, command):
    Path("settings.yaml").write_text("horizon: 30d")
    assert "only `hvgae train` takes a horizon" in hvgae(f"{command} --config settings.yaml", fails=True).output
