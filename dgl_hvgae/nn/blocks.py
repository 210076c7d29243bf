"""Blocks of a message graph, from DGL's neighbour sampling."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from dgl_hvgae.compat import dgl
from dgl_hvgae.graph.arrays import Ints, Mask
from dgl_hvgae.nn.message_index import DEGREES, MEMBER, WEIGHT, EdgeType

ALL_NEIGHBOURS = -1
NodeRows = dict[str, Ints]
EdgeFilter = Callable[[EdgeType, Ints, Ints], Mask | slice]


def sample_block(
    graph: Any, targets: Mapping[str, Ints], fanout: int, keep: EdgeFilter | None = None
) -> tuple[Any, NodeRows]:
    """A block with up to `fanout` edges of each type into each of `targets`, and its source nodes.

    `graph` has been through `record_degrees`. The sources are the targets, and then the others in ascending order:
    `dgl.to_block` numbers them as its threads happen to run, so that sums would differ from run to run.
    """
    targets = {name: targets.get(name, np.empty(0, np.int64)) for name in graph.ntypes}
    seeds = {name: torch.from_numpy(rows).long() for name, rows in targets.items()}
    frontier = dgl.sampling.sample_neighbors(graph, seeds, fanout, copy_ndata=False)
    is_added = {name: np.zeros(graph.num_nodes(name), bool) for name in targets}
    edges = {}
    for kind in graph.canonical_etypes:
        source, target = (end.numpy() for end in frontier.edges(etype=kind))
        kept = keep(kind, source, target) if keep else slice(None)
        edges[kind] = source[kept], target[kept], kept
        is_added[kind[0]][edges[kind][0]] = True

    sources, position = {}, {}
    for name, rows in targets.items():
        is_added[name][rows] = False
        sources[name] = np.concatenate([rows, np.flatnonzero(is_added[name])])
        position[name] = np.empty(graph.num_nodes(name), np.int64)
        position[name][sources[name]] = np.arange(len(sources[name]))
    block = dgl.create_block(
        {
            kind: (torch.from_numpy(position[kind[0]][source]), torch.from_numpy(position[kind[2]][target]))
            for kind, (source, target, _) in edges.items()
        },
        {name: len(rows) for name, rows in sources.items()},
        {name: len(rows) for name, rows in targets.items()},
    )
    for name, rows in sources.items():
        block.srcnodes[name].data[DEGREES] = graph.nodes[name].data[DEGREES].index_select(0, torch.from_numpy(rows))
    for kind, (_, _, kept) in edges.items():
        for field in {MEMBER, WEIGHT}.intersection(graph.edges[kind].data):
            block.edges[kind].data[field] = frontier.edges[kind].data[field][kept]
    return block, sources
