"""Answers and refusals as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
from pydantic_core import to_json
from starlette.responses import Response

MOST_DETAIL = 1000  # characters; a message may quote what was sent
ROWS_AT_ONCE = 500  # converting rows holds the GIL, which other requests need
HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Bytes are taken to be JSON already."""
    body = content if isinstance(content, bytes) else as_json(content)
    return Response(body, status, {**HEADERS, **(headers or {})}, "application/json")


def rows_as_json(blocks: Iterable[pa.Table], warnings: Sequence[str]) -> bytes:
    """`warnings` is read after the last block, so it may fill while they are made."""
    batches = (batch for block in blocks for batch in block.to_batches(ROWS_AT_ONCE) if len(batch))
    rows = b",".join(as_json(batch.to_pylist())[1:-1] for batch in batches)
    return b'{"rows":[%b],"warnings":%b}' % (rows, as_json(warnings))


def refusal(status: int, cause: str, headers: Mapping[str, str] | None = None) -> Response:
    if len(cause) > MOST_DETAIL:
        cause = f"{cause[: MOST_DETAIL // 2]} ... {cause[-MOST_DETAIL // 2 :]}"
    return json_response({"detail": cause.encode(errors="backslashreplace").decode()}, status, headers)


def as_json(content: Any) -> bytes:
    """JSON has no NaN or infinity, so they become null."""
    return to_json(content, inf_nan_mode="null")
