"""Node types and the relations between them, as a diagram."""

from collections import defaultdict

import numpy as np

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.reports.plotting import HIDDEN_AXIS, MUTED, Chart, chart, colour, label

MOST_TYPES = 16
MOST_LABELLED_LINES = 12


def schema_diagram(data: Dataset) -> Chart | None:
    """The types on a circle, with a line for each pair that a relation joins. None if they are too many to read."""
    if len(data.nodes) > MOST_TYPES:
        return None
    angles = np.pi * (1 - 2 * np.arange(len(data.nodes)) / len(data.nodes))
    places = dict(zip(data.nodes, np.column_stack([np.cos(angles), np.sin(angles)]).round(3).tolist(), strict=True))
    between: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for relation in data.links:
        between[tuple(sorted(set(relation.ends())))].append(relation.name)
    traces, notes = [], []
    for ends, names in between.items():
        if len(ends) == 2:
            x, y = zip(*(places[end] for end in ends), strict=True)
            traces.append(
                {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": {"color": MUTED}, "hoverinfo": "skip"}
            )
            if len(between) <= MOST_LABELLED_LINES:
                # Off the middle, where the lines that cross the circle all meet.
                at = {"x": 0.58 * x[0] + 0.42 * x[1], "y": 0.58 * y[0] + 0.42 * y[1]}
                notes.append({**at, "text": _few(names), "bgcolor": "white", "showarrow": False})
    for position, (name, (across, up)) in enumerate(places.items()):
        entry = f"<br>↻ {_few(between[name,])}" if (name,) in between else ""
        box = {
            "bgcolor": "white",
            "bordercolor": colour(position),
            "borderwidth": 2,
            "borderpad": 5,
            "showarrow": False,
            "xanchor": "left" if across < -0.6 else "right" if across > 0.6 else "center",  # a long box grows inwards
        }
        notes.append({"x": across, "y": up, "text": f"<b>{label(name, 24)}</b>{entry}", **box})
    xaxis, yaxis = ({**HIDDEN_AXIS, "range": [-reach, reach], "fixedrange": True} for reach in (1.05, 1.35))
    return chart(traces, min(420, 60 + 70 * len(places)), annotations=notes, xaxis=xaxis, yaxis=yaxis)


def _few(names: list[str]) -> str:
    return ", ".join(label(name, 20) for name in names[:2]) + (
        f" and {len(names) - 2:,} more" if len(names) > 2 else ""
    )
