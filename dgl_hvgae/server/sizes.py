"""How much a request asks for: whether that is too much, and whether it could hold up quick requests."""

from collections.abc import Mapping
from typing import Any

from dgl_hvgae.api.predictor import DEFAULT_TOP_K
from dgl_hvgae.api.trained import TrainedModel
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.server import limits
from dgl_hvgae.server.bodies import Predict

DEAR_OPTIONS = ("why", "via", "intervals", "include_known")
# A reverse list may walk from every node on its shortlist, and an attribute may pass through a language model.
SLOW_OPTIONS = (*DEAR_OPTIONS, "targets", "reverse", "attributes")
QUICK_LISTS = 16
QUICK_ROWS = 1000
QUICK_FILTER = 10_000


def lists(model: TrainedModel, relation: Relation, body: Predict) -> tuple[int, int]:
    """The number of lists that `body` asks for, and their length."""
    length = body.top_k or DEFAULT_TOP_K
    if body.coverage is not None and model.config.horizon is None:  # a forecast refuses a coverage itself
        length = model.calibration.set_size(relation, body.coverage)
    if ids := body.sources or body.targets:
        return len(ids), length
    if body.like is not None or body.attributes is not None:
        return 1, length
    node_type = relation.ends(bool(body.reverse))[0]
    if (count := len(model.data.nodes[node_type])) > limits.QUERIES:
        raise InputError(
            f"With no sources, targets or like, this asks for a list for each of the {count:,} nodes of the type "
            f"{node_type}, and a request may ask for {limits.QUERIES:,}. Name them, or use `hvgae predict` for all."
        )
    return count, length


def check_rows(rows: int, options: Mapping[str, Any]) -> None:
    dear = [name for name in DEAR_OPTIONS if name in options]
    if rows > (most := limits.DEAR_ROWS if dear else limits.ROWS):
        request = f"a request with {dear[0]}" if dear else "a request"
        raise InputError(
            f"This asks for up to {rows:,} rows, and {request} may ask for {most:,}. Ask for fewer at once."
        )


def is_slow(count: int, length: int, options: Mapping[str, Any]) -> bool:
    """Whether `count` lists belong on the slow threads. It refuses too many rows."""
    check_rows(count * length, options)
    filtered = sum(len(ids) for ids in map(options.get, ("among", "exclude")) if isinstance(ids, list))
    is_large = count > QUICK_LISTS or count * length > QUICK_ROWS or filtered > QUICK_FILTER
    return is_large or any(name in options for name in SLOW_OPTIONS)
