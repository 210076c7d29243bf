"""The application as a process of its own: its socket, its log and its signals."""

import errno
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from dgl_hvgae.errors import InputError
from dgl_hvgae.inputs import PathLike
from dgl_hvgae.server.app import create_app
from dgl_hvgae.server.guard import check_token, is_foreign_address
from dgl_hvgae.server.watcher import log
from dgl_hvgae.text import printable

STOPS = signal.SIGINT, signal.SIGTERM
GRACE_SECONDS = 10  # for the requests under way when a signal comes
# Longer than the minute for which clients and proxies commonly reuse a connection, so that none is closed under them.
KEEP_ALIVE_SECONDS = 75
# A quick request gives up the GIL at many NumPy calls. Beside a slow one, each would cost Python's default of 5 ms.
SWITCH_SECONDS = 0.0002


def serve(run: PathLike, host: str, port: int, token: str | None) -> None:
    """Answer until SIGINT or SIGTERM. The address is checked before the run is opened, and listened on after."""
    with _listening_on(host, port):
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    loopback = not is_foreign_address(str(address[0]))
    check_token(token, loopback)
    with socket.socket(family, kind, protocol) as listener:
        # A restart need not wait for old connections to time out. On Windows the option would share the port.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        with _listening_on(host, port):
            listener.bind(address)
        _log_to_stderr()
        gc.freeze()  # the collection that frees a replaced run then passes over what the imports made
        app = create_app(run, token, loopback)
        config = uvicorn.Config(
            app,
            http="h11",  # httptools puts no limit on the size of the headers
            ws="none",
            log_config=None,
            access_log=False,  # a client may put its token into a URL
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        for stop in STOPS:
            signal.signal(stop, server.handle_exit)  # uvicorn raises the signal again once it has stopped
        sys.setswitchinterval(SWITCH_SECONDS)
        with _listening_on(host, port):
            listener.listen()
        version = app.state.service.served.version
        log.info("Serving version %s of %s at %s", version, printable(str(run)), _url(listener))
        server.run([listener])
    for stop in STOPS:
        signal.signal(stop, signal.SIG_DFL)  # Python still waits for a thread that is at work, unless told again
    log.info("Stopped.")


@contextmanager
def _listening_on(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        code, reason = getattr(error, "errno", None), getattr(error, "strerror", error)
        if code == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use. Stop what listens there, or choose another with --port."
            ) from None
        remedy = "Choose a --port above 1023." if code == errno.EACCES else "--host takes an address of this machine."
        raise InputError(f"Cannot listen on {host!r}, port {port}: {reason}. {remedy}") from None


def _url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"http://{host}:{port}"


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.INFO)
    logging.getLogger("uvicorn").setLevel(logging.ERROR)  # it warns of every request that is not HTTP
