"""The JSON routes."""

from typing import Any

from fastapi import APIRouter, Request, Response

from dgl_hvgae.server.responses import json_response
from dgl_hvgae.server.service import Served, service_of

router = APIRouter()


@router.get("/health")
async def health() -> Response:
    return json_response({"status": "ok"})


@router.post("/predict")
async def predict(request: Request, body: dict[str, Any]) -> Response:
    allowed = ("relation", "top_k", "sources", "targets", "why", "via", "new_only")
    options = {name: body[name] for name in allowed if name in body}

    def rows(served: Served) -> list[dict[str, Any]]:
        return [row for block in served.model.predict_blocks(**options) for row in block.to_pylist()]

    return json_response({"rows": await service_of(request).ask(rows), "warnings": []})


@router.post("/explain")
async def explain(request: Request, body: dict[str, Any]) -> Response:
    def explanation(served: Served) -> dict[str, Any]:
        return served.model.explain(body.get("relation"), body["source"], body["target"]).to_dict()

    return json_response(await service_of(request).ask(explanation, slow=True))
