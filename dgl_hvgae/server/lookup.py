"""The page at `/`, and the routes that only it uses."""

from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response

from dgl_hvgae.graph.candidates import DEFAULT_MISSING_SHARE
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.server import limits, neighbours
from dgl_hvgae.server.responses import HEADERS, json_response
from dgl_hvgae.server.search import EXACT, NodeSearch
from dgl_hvgae.server.service import Served, service_of
from dgl_hvgae.web import asset, asset_names

if TYPE_CHECKING:
    from dgl_hvgae.api.trained import TrainedModel

MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
ASSETS = {name: MEDIA_TYPES[suffix] for name in asset_names() if (suffix := PurePath(name).suffix) in MEDIA_TYPES}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
PAGE_HEADERS = {**HEADERS, "Content-Security-Policy": POLICY, "Referrer-Policy": "no-referrer"}
MOST_LINKS = 10_000  # in one answer
EXAMPLES, MOST_TYPES_SHOWN = 5, 24

router = APIRouter(include_in_schema=False)
# What a browser may fetch without the token. These must hold nothing from the run.
PUBLIC_PATHS: tuple[str, ...] = ("/", *(f"/web/{name}" for name in ASSETS))

Text = Annotated[str, Query(max_length=limits.NAME_LENGTH)]
NodeType = Annotated[str, Query(alias="type", max_length=limits.NAME_LENGTH)]
NodeId = Annotated[str, Query(alias="id", max_length=limits.NAME_LENGTH)]


def warm(served: Served) -> None:
    """Build what the page needs, before this version of the run gets its first request."""
    served.cached(_search)
    served.cached(_outline)


@router.api_route("/", methods=["GET", "HEAD"])
async def page() -> Response:
    return Response(asset("lookup.html"), headers=PAGE_HEADERS, media_type="text/html")


@router.get("/web/{name}")
async def page_part(name: str) -> Response:
    if name not in ASSETS:
        raise HTTPException(404)
    return Response(asset(name), headers=PAGE_HEADERS, media_type=ASSETS[name])


@router.get("/lookup/run")
async def run(request: Request) -> Response:
    return json_response(service_of(request).served.cached(_outline))


@router.get("/lookup/search")
async def search(request: Request, q: Text, count: Annotated[int, Query(ge=1, le=limits.TOP_K)]) -> Response:
    found = await service_of(request).ask(lambda served: served.cached(_search).find(q, count), slow=True)
    return json_response({"rows": [{**vars(node), "exact": rank <= EXACT} for node, rank in found]})


@router.get("/lookup/node")
async def node(request: Request, node_type: NodeType, node: NodeId) -> Response:
    def answer(served: Served) -> Response:
        return json_response(neighbours.describe(served.model.data, node_type, node))

    return await service_of(request).ask(answer, slow=True)


@router.get("/lookup/links")
async def links(
    request: Request,
    relation: Text,
    reverse: bool,
    node: NodeId,
    start: Annotated[int, Query(ge=0, lt=2**40)],
    count: Annotated[int, Query(ge=1, le=MOST_LINKS)],
) -> Response:
    def answer(served: Served) -> Response:
        data, part = served.model.data, slice(start, start + count)
        return json_response({"rows": neighbours.links_of(data, data.relation(relation), reverse, node, part)})

    return await service_of(request).ask(answer, slow=True)


def _search(model: "TrainedModel") -> NodeSearch:
    return NodeSearch(model.data)


def _outline(model: "TrainedModel") -> dict[str, Any]:
    """What the page knows of the run as a whole."""
    data, targets = model.data, set(model.targets)
    relations = [
        {"label": label, **relation._asdict(), "directed": data.links[relation].directed, "asked": relation in targets}
        for relation, label in relation_labels(data.links).items()
    ]
    types = [
        {"type": name, "nodes": len(data.nodes[name]), "examples": neighbours.most_linked(data, name, EXAMPLES)}
        for name in list(data.nodes)[:MOST_TYPES_SHOWN]
    ]
    horizon = getattr(model, "horizon", None)
    return {
        "name": data.name,
        "horizon": horizon and horizon.in_words(),
        "missing_share": DEFAULT_MISSING_SHARE,
        "types": types,
        "relations": relations,
    }
