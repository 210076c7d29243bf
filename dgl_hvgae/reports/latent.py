"""What the encoder learned: a map of its embeddings, and where its attention goes."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dgl_hvgae.api.projection import t_sne
from dgl_hvgae.api.trained import TrainedModel
from dgl_hvgae.explanation.result import Node
from dgl_hvgae.graph.arrays import Floats, Ints, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.reports.plotting import ACCENT, HIDDEN_AXIS, MUTED, Chart, axis, chart, colour, label

MOST_POINTS = 2000
MOST_FINDABLE = 30_000
MOST_FLOWS = 24

Place = tuple[str, str, str | None, float, float]  # a node's type, id and name, and its point


class Map(NamedTuple):
    chart: Chart
    points: int
    places: list[Place]  # of the nodes that the search finds, the most linked first


def embedding_map(trained: TrainedModel) -> Map:
    data = trained.data
    embeddings = trained.model.embed(data)
    sizes = np.array([len(data.nodes[name]) for name in embeddings])
    # By the root of a type's size, so that a small type still shows beside a huge one.
    quotas = sizes if sizes.sum() <= MOST_POINTS else np.ceil(MOST_POINTS * np.sqrt(sizes) / np.sqrt(sizes).sum())
    drawn = {
        name: seeded(0, "map", name).choice(size, min(size, int(quota)), replace=False)
        for name, size, quota in zip(embeddings, sizes, quotas, strict=True)
    }
    codes = np.concatenate([embeddings[name].mean[rows] for name, rows in drawn.items()])
    points = t_sne(codes).astype(float).round(3)
    by_type = np.split(points, np.cumsum([len(rows) for rows in drawn.values()]))
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": label(name, 24),
            "x": entry[:, 0].tolist(),
            "y": entry[:, 1].tolist(),
            "hovertext": [f"{label(Node.at(data, name, row))}<br>{label(name, 24)}" for row in rows],
            "hoverinfo": "text",
            "marker": {"size": 6, "opacity": 0.7, "color": colour(list(data.nodes).index(name))},
        }
        for (name, rows), entry in zip(drawn.items(), by_type, strict=False)
    ]
    traces.sort(key=lambda trace: -len(trace["x"]))  # small types on top
    places = [
        place
        for (name, rows), entry in zip(drawn.items(), by_type, strict=False)
        if len(rows)
        for place in _places(data, name, embeddings[name].mean, rows, entry, MOST_FINDABLE / sizes.sum())
    ]
    drawing = chart(traces, 520, xaxis=HIDDEN_AXIS, yaxis=HIDDEN_AXIS, showlegend=True)
    return Map(drawing, len(points), [place for _, place in sorted(places, key=lambda each: -each[0])])


def _places(
    data: Dataset, node_type: str, codes: Floats, drawn: Ints, points: Floats, share: float
) -> Iterator[tuple[int, Place]]:
    """The degree and place of the drawn nodes, and of the most linked `share` at their nearest drawn node."""
    from sklearn.metrics import pairwise_distances_argmin

    degree, nodes = data.degree(node_type), data.nodes[node_type]
    others = np.setdiff1d(np.argsort(-degree, kind="stable")[: math.ceil(share * len(degree))], drawn)
    if len(others):
        points = np.concatenate([points, points[pairwise_distances_argmin(codes[others], codes[drawn])]])
    rows = np.concatenate([drawn, others])
    names = [None] * len(rows) if nodes.names is None else nodes.names.take(rows).to_pylist()
    for row, node, name, (x, y) in zip(rows, nodes.ids.take(rows).to_pylist(), names, points.tolist(), strict=True):
        yield int(degree[row]), (node_type, node, name, x, y)


class AttentionFlow(NamedTuple):
    """The mean share of a type's attention that one relation gets, and would get if all neighbours were equal."""

    node_type: str
    origin: str
    share: float
    even_share: float


def attention_flows(trained: TrainedModel) -> list[AttentionFlow]:
    data = trained.data
    attention = trained.model.attention(data)
    if attention is None:
        return []
    labels = relation_labels(data.links)
    even = {name: 1 / (1 + data.degree(name)) for name, nodes in data.nodes.items() if len(nodes)}
    flows = [
        AttentionFlow(name, "itself", float(attention.to_self[name].mean()), float(entry.mean()))
        for name, entry in even.items()
    ]
    shares: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(2))
    for relation, links in data.links.items():
        sides = [
            (relation.target_type, links.target, attention.to_target[relation]),
            (relation.source_type, links.source, attention.to_source[relation]),
        ]
        ways = (" (in)", " (out)") if relation.within_type and links.directed else ("", "")
        for (name, rows, weights), way in zip(sides, ways, strict=True):
            if len(rows):
                shares[name, labels[relation] + way] += np.array([weights.sum(), even[name][rows].sum()]) / len(
                    even[name]
                )
    return flows + [AttentionFlow(*key, *entry.tolist()) for key, entry in shares.items()]


def attention_chart(flows: list[AttentionFlow]) -> Chart:
    shown = sorted(
        sorted(flows, key=lambda flow: -flow.share)[:MOST_FLOWS], key=lambda flow: (flow.node_type, -flow.share)
    )
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": [getattr(flow, field) for flow in shown],
            "y": list(range(len(shown))),
            "marker": {"color": entry},
            "hoverinfo": "x",
        }
        for name, field, entry in (("learned", "share", ACCENT), ("if all neighbours were equal", "even_share", MUTED))
    ]
    names = [f"<b>{label(flow.node_type, 24)}</b> ← {label(flow.origin, 30)} " for flow in shown]
    rows = axis(tickvals=list(range(len(shown))), ticktext=names, autorange="reversed", showgrid=False)
    return chart(
        traces, 90 + 28 * len(shown), xaxis=axis("share of attention", tickformat=".0%"), yaxis=rows, showlegend=True
    )
