"""The ASGI application for a run."""

from fastapi import FastAPI, Request, Response

from dgl_hvgae import __version__
from dgl_hvgae.errors import InputError
from dgl_hvgae.inputs import PathLike
from dgl_hvgae.server import lookup, routes
from dgl_hvgae.server.responses import refusal
from dgl_hvgae.server.service import Served, Service


def create_app(run: PathLike) -> FastAPI:
    """Open a run, and return the application that answers from it."""
    from dgl_hvgae.api.trained import load_model

    # FastAPI's own pages of docs load their scripts from another site.
    app = FastAPI(title="hvgae", version=__version__, docs_url=None, redoc_url=None)
    app.state.service = Service(served := Served(load_model(run), ""))
    lookup.warm(served)
    app.include_router(routes.router)
    app.include_router(lookup.router)
    app.add_exception_handler(InputError, _bad_input)
    return app


async def _bad_input(request: Request, error: Exception) -> Response:
    return refusal(400, str(error))
