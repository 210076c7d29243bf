"""The first answers of a run, which compile kernels and build its matrices. No request should wait for that."""

import time
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING

from dgl_hvgae.api import rebuilds
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.server.lanes import NO_REBUILDS, NeedsRebuild

if TYPE_CHECKING:
    from dgl_hvgae.api.trained import TrainedModel

MORE_SECONDS = 20  # a knowledge graph has hundreds of relations; those left over are prepared by their first request


def warm(model: "TrainedModel") -> None:
    """Ask each kind of question once. A run that cannot give a plain list raises, and so is never served."""
    first, *others = model.targets
    _warm_lists(model, first)
    with suppress(InputError):  # not every kind of run has every answer
        _warm_reasons(model, first)
    deadline = time.monotonic() + MORE_SECONDS
    node_types = dict.fromkeys([first.target_type, first.source_type, *model.data.nodes])
    more = [partial(copy_context().run, _warm_visitor, model, first)]
    more += [partial(_warm_lists, model, relation) for relation in others]
    more += [partial(model.similar, model.data.nodes[name].ids[:1], name) for name in node_types]
    for question in more:
        if time.monotonic() < deadline:
            with suppress(InputError, NeedsRebuild):
                question()


def _warm_lists(model: "TrainedModel", relation: Relation) -> None:
    source, target = _a_link(model, relation)
    list(model.predict_blocks(relation, sources=[source]))
    list(model.predict_blocks(relation, targets=[target]))


def _warm_visitor(model: "TrainedModel", relation: Relation) -> None:
    rebuilds.supervisor.set(NO_REBUILDS)  # a graph that is built for one visitor is of no use to the next
    list(model.predict_blocks(relation, like=[_a_link(model, relation)[1]]))


def _warm_reasons(model: "TrainedModel", relation: Relation) -> None:
    source, _ = _a_link(model, relation)
    for block in model.predict_blocks(relation, 1, sources=[source], why=True):
        for suggested in block["target"].to_pylist():
            model.explain(relation, source, suggested)
            list(model.predict_pairs_blocks(relation, [(source, suggested)]))


def _a_link(model: "TrainedModel", relation: Relation) -> tuple[str, str]:
    ends = zip(relation.ends(), model.data.links[relation].ends(), strict=True)
    source, target = (model.data.nodes[node_type].ids[rows[0] if len(rows) else 0].as_py() for node_type, rows in ends)
    return source, target
