"""A run's answers over HTTP. It needs the extra `serve`."""

from dgl_hvgae.errors import InstallError

try:
    import fastapi  # noqa: F401
    import uvicorn  # noqa: F401
except ImportError as error:
    raise InstallError(
        "Serving needs FastAPI and uvicorn. Install them with: pip install 'dgl-hvgae[serve]'"
    ) from error

from dgl_hvgae.server.app import create_app

__all__ = ["create_app"]
