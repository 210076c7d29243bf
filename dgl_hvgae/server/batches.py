"""Requests for lists that wait at the same time, answered by one call.

A call costs far more than one more source does. No request waits for company: a batch holds those that came while
the thread was busy, so a quiet server answers each alone and at once.
"""

import asyncio
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from dgl_hvgae.api.predictor import Predictor
from dgl_hvgae.errors import HvgaeError
from dgl_hvgae.graph.ids import as_ids
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.server.lanes import Lane
from dgl_hvgae.server.notices import collecting_warnings
from dgl_hvgae.server.responses import rows_as_json

MOST_REQUESTS = 32


@dataclass
class Batch:
    """`requests` holds the sources of each request."""

    model: Predictor
    relation: Relation
    options: dict[str, Any]
    requests: list[list[Any]] = field(default_factory=list)

    def answer(self) -> list[bytes | None]:
        """None for a request that must be answered alone, so that it gets its own error and causes no other's."""
        try:
            return self._answer()
        except HvgaeError:
            return [None] * len(self.requests)

    def _answer(self) -> list[bytes | None]:
        model = self.model
        nodes = model.data.nodes[self.relation.source_type]
        ids = as_ids([each for request in self.requests for each in request])
        spelled = iter(zip(ids.to_pylist(), nodes.rows(ids) >= 0, strict=True))
        requests = [dict(next(spelled) for _ in request) for request in self.requests]  # id -> whether it is a node's
        asked = [each for request in requests if all(request.values()) for each in request]
        if not asked:
            return [None] * len(requests)
        with collecting_warnings() as warnings:
            table = pa.concat_tables(model.predict_blocks(self.relation, sources=asked, **self.options))
        found = np.unique(np.array(table["source"].to_pylist(), object), return_index=True, return_counts=True)
        lists = {node: table.slice(start, length) for node, start, length in zip(*found, strict=True)}
        return [
            rows_as_json((lists[node] for node in request if node in lists), warnings)
            if all(request.values())
            else None
            for request in requests
        ]


class Batcher:
    def __init__(self, lane: Lane) -> None:
        self._lane, self._lock = lane, threading.Lock()
        self._open: dict[object, tuple[Batch, asyncio.Future[list[bytes | None]]]] = {}

    async def ask(self, model: Predictor, relation: Relation, ids: list[Any], options: dict[str, Any]) -> bytes | None:
        """The lists of `ids`, or None as in `Batch.answer`."""
        key = (model, relation, to_json(options))
        with self._lock:
            if key not in self._open:
                new = Batch(model, relation, options)
                self._open[key] = new, self._lane.submit(lambda: self._close_and_answer(key, new))
            batch, answers = self._open[key]
            place = len(batch.requests)
            batch.requests.append(ids)
            if len(batch.requests) == MOST_REQUESTS:
                del self._open[key]
        return (await asyncio.shield(answers))[place]

    def _close_and_answer(self, key: object, batch: Batch) -> list[bytes | None]:
        with self._lock:
            if len(batch.requests) < MOST_REQUESTS:
                del self._open[key]
        return batch.answer()
