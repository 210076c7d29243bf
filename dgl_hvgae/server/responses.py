"""Answers and refusals as JSON."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.responses import Response

MOST_DETAIL = 1000  # characters; a message may quote what was sent


class Refusal(BaseModel):
    detail: str = Field(description="The cause, in a sentence.")


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """JSON has no NaN or infinity, so they become null."""
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")


def refusal(status: int, cause: str, headers: Mapping[str, str] | None = None) -> Response:
    if len(cause) > MOST_DETAIL:
        cause = f"{cause[: MOST_DETAIL // 2]} ... {cause[-MOST_DETAIL // 2 :]}"
    return json_response({"detail": cause.encode(errors="backslashreplace").decode()}, status, headers)
