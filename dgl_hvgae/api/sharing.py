"""Lists for many nodes, shared out among the processes of a `torchrun` job."""

import math
from collections.abc import Iterator
from typing import Any

from dgl_hvgae.api.answers import asking_nodes
from dgl_hvgae.api.ids import node_rows
from dgl_hvgae.api.predictor import DEFAULT_TOP_K, Predictor
from dgl_hvgae.graph.arrays import slices
from dgl_hvgae.graph.schema import RelationLike
from dgl_hvgae.inputs import PathLike
from dgl_hvgae.storage.parts import encode_part, write_parts
from dgl_hvgae.training.process_group import ProcessGroup

PART_ROWS = 1 << 19


def predict_parts(
    predictor: Predictor, relation: RelationLike | None, folder: PathLike, group: ProcessGroup, **options: Any
) -> None:
    """The rows of `predict_blocks` as a folder of parts. The first process writes them all, in their order."""
    parts = _parts(predictor, relation, group, options)
    if group.rank:
        for _ in parts:
            pass
    else:
        write_parts(parts, folder)


def _parts(
    predictor: Predictor, relation: RelationLike | None, group: ProcessGroup, options: dict[str, Any]
) -> Iterator[bytes]:
    """In each round every process makes one part and hands it in, so that none waits long or holds much."""
    found = predictor.relation(relation)
    predictor.predict_blocks(found, **options)  # checks the options, and scores nothing
    reverse = bool(options.get("reverse")) or options.get("targets") is not None
    asking, node_type = "targets" if reverse else "sources", found.ends(reverse)[0]
    ids, given = predictor.data.nodes[node_type].ids, options.get(asking)
    nodes = asking_nodes(None if given is None else node_rows(predictor.data, node_type, given), len(ids))
    length = options.get("top_k") or DEFAULT_TOP_K
    if (coverage := options.get("coverage")) is not None:
        length = predictor.fitted.calibration.set_size(found, coverage)
    rounds = max(
        1, math.ceil(len(nodes) * min(length, predictor.data.shape(found)[not reverse]) / PART_ROWS / group.size)
    )
    shares = list(slices(len(nodes), max(1, math.ceil(len(nodes) / rounds / group.size))))
    for turn in slices(len(shares), group.size):
        part = b""
        for share in shares[turn][group.rank :][:1]:
            part = encode_part(predictor.predict_blocks(found, **{**options, asking: ids.take(nodes[share])}))
        yield from filter(None, group.bytes_to_first(part))
