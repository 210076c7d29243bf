"""The JSON routes. Each checks the size of a request, and calls the model's method of the same name."""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import pyarrow as pa
from fastapi import APIRouter, Request, Response

from dgl_hvgae.api.predictor import DEFAULT_TOP_K
from dgl_hvgae.api.trained import TrainedModel
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.server import bodies, schemas, sizes
from dgl_hvgae.server.guard import is_trusted
from dgl_hvgae.server.lanes import while_connected
from dgl_hvgae.server.notices import collecting_warnings
from dgl_hvgae.server.responses import as_json, json_response, rows_as_json
from dgl_hvgae.server.service import Served, Service, service_of

Answer = Callable[[Service, Served, Any], Awaitable[bytes]]

router = APIRouter(responses={"4XX": {"model": schemas.Refusal, "description": "A refusal, with its cause."}})


def post(path: str, body: type[bodies.Body], schema: Any) -> Callable[[Answer], Answer]:
    """A route parses its own body, as FastAPI's parser takes NaN and lone surrogates, and overflows on deep nesting."""

    def register(answer: Answer) -> Answer:
        async def endpoint(request: Request) -> Response:
            raw, service = await request.body(), service_of(request)
            served = service.served
            key = served.recent.key(path, raw)
            content = None if "no-cache" in request.headers.get("cache-control", "") else served.recent.get(key)
            if content is None:
                content = await while_connected(request, answer(service, served, body.parse(raw)))
                served.recent.put(key, content)
            return json_response(content)

        takes = {"required": True, "content": {"application/json": {"schema": body.model_json_schema()}}}
        names: dict[str, Any] = {"name": path[1:], "operation_id": path[1:], "description": inspect.getdoc(answer)}
        router.post(path, response_model=schema, openapi_extra={"requestBody": takes}, **names)(endpoint)
        return answer

    return register


@post("/predict", bodies.Predict, schemas.PairRows)
async def predict(service: Service, served: Served, body: bodies.Predict) -> bytes:
    """The best suggestions for each source, for each target, or for a new source that is `like` some targets."""
    model, options = served.model, body.options("relation")
    relation = model.relation(body.relation)
    slow = sizes.is_slow(*sizes.lists(model, relation, body), options)
    if not slow and body.sources:
        if answer := await service.batcher.ask(model, relation, body.sources, body.options("relation", "sources")):
            return answer
        slow = True  # the hint for an unknown id searches all ids and names
    return await _rows(service, lambda: model.predict_blocks(relation, **options), slow)


@post("/predict_pairs", bodies.PredictPairs, schemas.PairRows)
async def predict_pairs(service: Service, served: Served, body: bodies.PredictPairs) -> bytes:
    """A row for each pair, in order. A known link is scored as if it were hidden."""
    options = body.options("relation", "pairs")
    sizes.check_rows(len(body.pairs), options)
    return await _rows(service, lambda: served.model.predict_pairs_blocks(body.relation, body.pairs, **options))


@post("/predict_relations", bodies.PredictRelations, schemas.RelationRows)
async def predict_relations(service: Service, served: Served, body: bodies.PredictRelations) -> bytes:
    """How two nodes are related: a row for each relation and direction that fits them, the most probable first."""
    sizes.check_rows(body.top_k or len(served.model.targets), body.options())
    return await _rows(service, lambda: served.model.predict_relations_blocks(**body.options()))


@post("/similar", bodies.Similar, schemas.SimilarRows)
async def similar(service: Service, served: Served, body: bodies.Similar) -> bytes:
    """For each id, the nodes of its type that are most like it."""
    slow = sizes.is_slow(len(body.ids), body.top_k or DEFAULT_TOP_K, {})
    return await _rows(service, lambda: served.model.similar_blocks(**body.options()), slow)


@post("/explain", bodies.Explain, schemas.ExplanationRows)
async def explain(service: Service, served: Served, body: bodies.Explain) -> bytes:
    """The evidence for one pair. A known link is explained as if it were unknown."""

    def answer() -> bytes:
        explanation = served.model.explain(body.relation, **body.options("relation")).to_dict()
        return as_json({"rows": [explanation], **explanation})

    return await service.run(answer, slow=True)


@router.get("/health", response_model=schemas.Health, operation_id="health", openapi_extra={"security": []})
async def health(request: Request) -> Response:
    """Whether the server answers, and from which version of the run."""
    if not is_trusted(request.scope):
        return json_response({"status": "ok"})
    service = service_of(request)
    served = service.served
    run = {"model": served.model.config.model, "relations": served.cached(_target_labels), "version": served.version}
    return json_response({"status": "ok", **run, "opened": served.opened, "problem": service.problem})


async def _rows(service: Service, blocks: Callable[[], Iterable[pa.Table]], slow: bool = True) -> bytes:
    def answer() -> bytes:
        with collecting_warnings() as warnings:
            return rows_as_json(blocks(), warnings)

    return await service.run(answer, slow)


def _target_labels(model: TrainedModel) -> list[str]:
    labels = relation_labels(model.data.links)
    return [labels[relation] for relation in model.targets]
