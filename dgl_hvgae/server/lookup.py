"""The page at `/`, and the routes that only it uses."""

from fastapi import APIRouter

from dgl_hvgae.server.service import Served

router = APIRouter(include_in_schema=False)
# What a browser may fetch without the token. These must hold nothing from the run.
PUBLIC_PATHS: tuple[str, ...] = ("/",)


def warm(served: Served) -> None:
    """Build what the page needs with `served.cached`, before this version of the run gets its first request."""
