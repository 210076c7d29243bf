"""Where one node's attention goes."""

from collections.abc import Iterator

import numpy as np

from dgl_hvgae.explanation.result import Attended
from dgl_hvgae.explanation.trails import Hop
from dgl_hvgae.explanation.wording import Wording
from dgl_hvgae.graph.paths import RELATION, Step
from dgl_hvgae.models.base import Attention

MOST_ATTENDED = 5


def most_attended(attention: Attention, wording: Wording, end: str, node_type: str, row: int) -> list[Attended]:
    node = wording.node((node_type, False), row)
    found = [Attended(end, f"{node} itself", None, node, float(attention.to_self[node_type][row]))]
    for hop, weight in _neighbours(attention, wording, node_type, row):
        neighbour = wording.node(hop.step.places[1], hop.end)
        found.append(Attended(end, wording.text([hop]), wording.labels[hop.step.relation], neighbour, weight))
    return sorted(found, key=lambda found: -found.weight)[:MOST_ATTENDED]


def _neighbours(attention: Attention, wording: Wording, node_type: str, row: int) -> Iterator[tuple[Hop, float]]:
    for relation, links in wording.data.links.items():
        for reverse, weights in ((False, attention.to_source[relation]), (True, attention.to_target[relation])):
            if relation.ends(reverse)[0] == node_type:
                near, far = (links.target, links.source) if reverse else (links.source, links.target)
                found = np.flatnonzero(near == row)
                step = Step(RELATION, relation, reverse if links.directed else None)
                for link in found[np.argsort(-weights[found], kind="stable")[:MOST_ATTENDED]]:
                    yield Hop(step, row, int(far[link])), float(weights[link])
