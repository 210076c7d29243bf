"""What the report of a forecast shows: its backtest as charts, and some of its lists."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dgl_hvgae.api.summary import node_types
from dgl_hvgae.api.trained import TrainedForecast
from dgl_hvgae.evaluation.backtest.formatting import GROUP_TITLES, TITLES, ratio
from dgl_hvgae.evaluation.backtest.questions import ALL, METRICS
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.reports import figures, verdicts
from dgl_hvgae.reports.figures import Fields
from dgl_hvgae.reports.plotting import Chart, axis, chart, colour, label
from dgl_hvgae.reports.suggestions import suggest


def forecast_findings(trained: TrainedForecast) -> dict[str, Any]:
    backtest, data = trained.evaluate(), trained.data
    return {
        "horizon": trained.horizon.in_words(),
        "backtest": backtest,
        "charts": {name: _charts(found) for name, found in backtest.relations.items()},
        "verdicts": {name: verdicts.of_forecast(name, found) for name, found in backtest.relations.items()},
        "titles": TITLES,
        "groups": GROUP_TITLES,
        "metrics": METRICS,
        "ratio": ratio,
        "node_types": node_types(data),
        "relations": {name: (relation, data.links[relation]) for relation, name in relation_labels(data.links).items()},
        "failures": [failure for failures in trained.failures.values() for failure in failures],
        "suggestions": suggest(trained, trained.targets),
    }


def _charts(found: Fields) -> dict[str, Any]:
    windows, metric = found["windows"], METRICS[0].upper()
    starts = [label(f"after {window['after']}").replace(" ", "<br>") for window in windows]
    checks = [window["calibration"][ALL] for window in windows]
    totals = {key: [check[key] for check in checks] for key in ("promised", "found")}
    return {
        "groups": _bars(GROUP_TITLES.values(), _quality([(found, group) for group in GROUP_TITLES]), metric),
        "windows": _bars(starts, _quality([(window, ALL) for window in windows]), metric),
        "totals": _bars(starts, totals, "events in the top 10s"),
        "bands": [figures.calibration(check["bins"]) for check in checks],
    }


def _quality(cells: Sequence[tuple[Fields, str]]) -> dict[str, list[float | None]]:
    """Each contender's NDCG in some cells, which are a relation or a window, and a group of its pairs."""
    return {
        title: [(found["figures"][name][group] or {}).get(METRICS[0]) for found, group in cells]
        for name, title in TITLES.items()
    }


def _bars(categories: Iterable[str], series: Mapping[str, Sequence[float | None]], title: str) -> Chart:
    names = list(categories)
    traces = [
        {"type": "bar", "name": name, "x": names, "y": values, "marker": {"color": colour(at)}}
        for at, (name, values) in enumerate(series.items())
    ]
    return chart(traces, 300, xaxis=axis(type="category"), yaxis=axis(title, hoverformat=".4~r"), showlegend=True)
