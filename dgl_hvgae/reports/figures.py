"""Charts of training and of the evaluation."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dgl_hvgae.evaluation import Evaluation
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.reports.plotting import ACCENT, COLOURS, HIDDEN_AXIS, INK, MUTED, Chart, axis, chart, label
from dgl_hvgae.scoring.metrics import MAIN_METRIC

Fields = Mapping[str, Any]
MOST_EPOCHS_DRAWN = 1000
MOST_RUNS_DRAWN = 5
STAGES_BY_LOSS = ("encoder", "decoder", "propagation")  # their validation figure is minus their cross-entropy


def against_baselines(evaluation: Evaluation, relation: str) -> Chart:
    figures = {
        peer["title"]: peer["relations"][relation]
        for peer in evaluation.baselines.values()
        if relation in peer["relations"]
    }
    ranked = sorted(
        {"this model": evaluation.relations[relation], **figures}.items(), key=lambda item: item[1][MAIN_METRIC]
    )
    values = [entry[MAIN_METRIC] for _, entry in ranked]
    lows, highs = zip(*(entry["intervals"][MAIN_METRIC] for _, entry in ranked), strict=True)
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "y": list(range(len(ranked))),
        "width": 0.36,
        "marker": {"color": [MUTED if title in figures else ACCENT for title, _ in ranked]},
        "error_x": _whiskers(values, lows, highs),
        "hoverinfo": "skip",
    }
    # Above the bars, as beside them the titles would leave a phone no room.
    place = {"x": 0, "xanchor": "left", "yanchor": "bottom", "yshift": 5, "showarrow": False}
    titles = [
        {"text": f"<b>{entry[MAIN_METRIC]:.3f}</b>  {label(title)}", "y": at, **place}
        for at, (title, entry) in enumerate(ranked)
    ]
    rows = {**HIDDEN_AXIS, "range": [-0.4, len(ranked) - 0.25]}
    metric = axis(f"quality of the top 20 ({MAIN_METRIC.upper()})", rangemode="tozero")
    return chart([bars], 60 + 36 * len(ranked), xaxis=metric, yaxis=rows, annotations=titles)


def _whiskers(values: Sequence[float], lows: Iterable[float], highs: Iterable[float]) -> dict[str, Any]:
    return {
        "array": [high - value for value, high in zip(values, highs, strict=True)],
        "arrayminus": [value - low for value, low in zip(values, lows, strict=True)],
        "thickness": 1,
        "color": INK,
    }


def learning_curves(history: Sequence[Fields], metric: str) -> dict[str, Chart]:
    """A chart for each stage of training. A stage may run several times, as a decoder does for each relation.

    `metric` names the validation figure of the stages that are not judged by their loss.
    """
    stages: dict[str, list[list[Fields]]] = {}
    for row in history:
        runs = stages.setdefault(str(row.get("stage", "")), [])
        if not runs or row["epoch"] <= runs[-1][-1]["epoch"]:
            runs.append([])
        runs[-1].append(row)
    return {
        stage if len(runs) == 1 else f"{stage} {at} of {len(runs)}": _curves(
            rows[:: -(-len(rows) // MOST_EPOCHS_DRAWN)],
            *(("cross-entropy", -1) if stage in STAGES_BY_LOSS else (metric, 1)),
        )
        for stage, runs in stages.items()
        for at, rows in enumerate(runs[:MOST_RUNS_DRAWN], 1)
    }


def _curves(rows: Sequence[Fields], metric: str, sign: int) -> Chart:
    title = f"validation {metric}"
    validation = [sign * row["validation"] if "validation" in row else None for row in rows]
    curves = ("training loss", [row["loss"] for row in rows], "y", COLOURS[1]), (title, validation, "y2", ACCENT)
    traces = [
        {
            "type": "scatter",
            "mode": "lines" if len(rows) > 20 else "lines+markers",
            "name": name,
            "x": [row["epoch"] for row in rows],
            "y": values,
            "yaxis": side,
            "line": {"color": colour},
            "connectgaps": True,
        }
        for name, values, side, colour in curves
    ]
    right = axis(title, overlaying="y", side="right", showgrid=False, tickmode="auto")
    epochs = axis("epoch", dtick=1) if len(rows) < 8 else axis("epoch")
    return chart(traces, xaxis=epochs, yaxis=axis("training loss"), yaxis2=right, showlegend=True)


def by_degree(figures: Fields) -> Chart:
    bands = figures["by_degree"]
    bars = {
        "type": "bar",
        "x": [f"{band['degree']}<br>({band['links']:,})" for band in bands],
        "y": [band[MAIN_METRIC] for band in bands],
        "text": [f"{band[MAIN_METRIC]:.3f}" for band in bands],
        "marker": {"color": ACCENT},
        "hoverinfo": "skip",
    }
    return chart(
        [bars],
        xaxis=axis("the source's links (and links tested)", type="category"),
        yaxis=axis(MAIN_METRIC.upper()),
    )


def calibration(bins: Sequence[Fields]) -> Chart:
    found = [row["found"] for row in bins]
    lows, highs = _wilson_interval(np.array(found), np.array([row["pairs"] for row in bins]))
    top = 1.05 * max([*highs, *(row["promised"] for row in bins)], default=1)
    ideal = {"type": "scatter", "mode": "lines", "x": [0, top], "y": [0, top], "hoverinfo": "skip"}
    measured = {
        "type": "scatter",
        "mode": "markers",
        "x": [row["promised"] for row in bins],
        "y": found,
        "error_y": _whiskers(found, lows, highs),
        "hovertext": [
            f"{row['pairs']:,} pairs: {row['promised']:.1%} promised, {row['found']:.1%} found" for row in bins
        ],
        "hoverinfo": "text",
        "marker": {"size": 9, "color": ACCENT},
    }
    scale = {"range": [-0.03 * top, top], "tickformat": ".3~%"}
    return chart(
        [ideal | {"line": {"color": MUTED, "dash": "dot"}}, measured],
        xaxis=axis("promised probability", **scale),
        yaxis=axis("share found", **scale),
    )


def _wilson_interval(share: Floats, count: Floats) -> tuple[list[float], list[float]]:
    """At 95%. Unlike the normal interval, it stays wide where none of a few pairs was found."""
    pull = 1.96**2 / np.maximum(count, 1)
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return ((centre - reach) / (1 + pull)).tolist(), ((centre + reach) / (1 + pull)).tolist()
