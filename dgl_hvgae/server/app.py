"""The ASGI application for a run."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dgl_hvgae import __version__
from dgl_hvgae.errors import HvgaeError
from dgl_hvgae.inputs import PathLike
from dgl_hvgae.server import lookup, routes
from dgl_hvgae.server.guard import Guard, check_token
from dgl_hvgae.server.notices import routing_warnings
from dgl_hvgae.server.responses import refusal
from dgl_hvgae.server.watcher import Watcher

# In the place of Starlette's bare phrases.
CAUSES = {
    "Not Found": "There is no such path. /openapi.json lists the routes.",
    "Method Not Allowed": "This path does not take that method. The header Allow names the one that it takes.",
}


def create_app(run: PathLike, token: str | None = None, loopback: bool = True) -> FastAPI:
    """Open a run, and return the application that answers from it and takes up the runs that replace it.

    With a `token`, requests need the header `Authorization: Bearer TOKEN`. With `loopback`, their `Host` must be a
    loopback one; without it there must be a token. The ASGI server has to run the application's lifespan.
    """
    check_token(token, loopback)
    watcher = Watcher(Path(run).absolute())

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with routing_warnings(), watcher.watching():
            yield

    # FastAPI's own pages of docs load their scripts from another site.
    app = FastAPI(title="hvgae", version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan)
    app.router.redirect_slashes = False
    app.state.watcher, app.state.service = watcher, watcher.service
    app.include_router(routes.router)
    app.include_router(lookup.router)
    app.add_middleware(Guard, token=token, loopback=loopback, public_paths=("/health", *lookup.PUBLIC_PATHS))
    for kind in (HvgaeError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _refuse)
    if token is not None:
        _declare_token(app.openapi())
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    match error:
        case HvgaeError():
            return refusal(400, str(error))
        case HTTPException():
            return refusal(error.status_code, CAUSES.get(error.detail, error.detail), error.headers)
        case RequestValidationError():
            first = error.errors()[0]
            return refusal(400, f"{first['loc'][-1]} cannot be used. {first['msg']}.")
        case ClientDisconnect():
            return refusal(400, "The client closed the connection.")
    return refusal(500, "The server failed on this request. Its log has the cause.")


def _declare_token(schema: dict[str, Any]) -> None:
    """FastAPI keeps the schema that it has made, and serves it as it is changed here."""
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]
