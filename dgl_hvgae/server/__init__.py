"""A run's answers over HTTP. It needs the extra `serve`."""

from dgl_hvgae.errors import InstallError

try:
    import fastapi  # noqa: F401
    import uvicorn  # noqa: F401
except ImportError as error:
    raise InstallError(
        "Serving needs the extra `serve`. Install its libraries with: pip install fastapi uvicorn"
    ) from error

from dgl_hvgae.server.app import create_app

__all__ = ["create_app"]
