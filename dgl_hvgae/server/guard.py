"""Who may ask, and how much they may send. It is plain ASGI, which adds microseconds to a request."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Collection
from functools import lru_cache

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dgl_hvgae.errors import InputError
from dgl_hvgae.server import limits
from dgl_hvgae.server.responses import refusal

SHORTEST_TOKEN = 16
MAKE_A_TOKEN = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'
TOO_LARGE = f"The body is larger than {limits.BODY_BYTES >> 20} MiB. Send the request in parts."
HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9.-]+))(?::\d*)?")

Headers = dict[bytes, bytes]


def check_token(token: str | None, loopback: bool) -> None:
    """No message quotes the token."""
    if token is None:
        if not loopback:
            raise InputError(
                "Beyond loopback the server needs a token, in the variable HVGAE_TOKEN or in a file that "
                f"--token-file names. {MAKE_A_TOKEN}"
            )
    elif len(token) < SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", token):
        raise InputError(
            f"The token must be {SHORTEST_TOKEN} or more ASCII letters, digits and signs, on one line and with no "
            f"space. {MAKE_A_TOKEN}"
        )


@lru_cache(64)
def is_foreign_address(host: str) -> bool:
    """Whether `host` is an IP address beyond loopback. A name or the path of a Unix socket is not."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return not (getattr(address, "ipv4_mapped", None) or address).is_loopback


def is_trusted(scope: Scope) -> bool:
    """Whether a request has the token, or needs none. Only at a public path can it be otherwise."""
    return scope["hvgae.trusted"]


class Guard:
    """`public_paths` need no token, and any site may link to them."""

    def __init__(self, app: ASGIApp, token: str | None, loopback: bool, public_paths: Collection[str]) -> None:
        self.app, self.loopback, self.public_paths = app, loopback, frozenset(public_paths)
        self._digest = None if token is None else _digest(token.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        headers = dict(scope["headers"])
        scope["hvgae.trusted"] = self._has_token(headers)
        answer = (
            self._refuse_place(scope, headers) or self._refuse_caller(scope, headers) or _refuse_body(scope, headers)
        )
        await (answer or self.app)(scope, _limited(receive), send)

    def _has_token(self, headers: Headers) -> bool:
        if self._digest is None:
            return True
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        return hmac.compare_digest(_digest(token.strip()), self._digest) and scheme.lower() == b"bearer"

    def _refuse_place(self, scope: Scope, headers: Headers) -> Response | None:
        # Another program may run the application, on an address that it was not made for.
        if self._digest is None and (server := scope.get("server")) and is_foreign_address(server[0]):
            return refusal(403, "This server has no token, so it answers on loopback only.")
        # A site can point its own name at 127.0.0.1, and the browser then lets it read the answers.
        if self.loopback and not _names_loopback(headers.get(b"host", b"").decode("latin-1").lower()):
            return refusal(403, "The Host header must be localhost, 127.0.0.1 or [::1], as this server is on loopback.")
        return None

    def _refuse_caller(self, scope: Scope, headers: Headers) -> Response | None:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if scope["method"] in ("GET", "HEAD") and path in self.public_paths:
            return None
        if not is_trusted(scope):
            cause = "The token is wrong." if b"authorization" in headers else "This server needs its token."
            return refusal(401, f"{cause} Send the header Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})
        if self._digest is None and _is_from_another_site(headers):
            return refusal(403, "The request comes from another site's page. Only this server's own page may ask it.")
        return None


def _digest(token: bytes) -> bytes:
    """Digests have one length, so that the time of a comparison does not even tell the token's."""
    return hashlib.sha256(token).digest()


def _names_loopback(host: str) -> bool:
    if not (found := HOST.fullmatch(host)):
        return False
    try:
        return found["name"] == "localhost" or ipaddress.ip_address(found["ipv6"] or found["name"]).is_loopback
    except ValueError:
        return False


def _is_from_another_site(headers: Headers) -> bool:
    if (site := headers.get(b"sec-fetch-site")) is not None:
        return site not in (b"same-origin", b"none")
    return b"origin" in headers and headers[b"origin"].partition(b"://")[2].lower() != headers.get(b"host", b"").lower()


def _refuse_body(scope: Scope, headers: Headers) -> Response | None:
    length = headers.get(b"content-length", b"")
    if length.isdigit() and float(length) > limits.BODY_BYTES:
        return refusal(413, TOO_LARGE)
    # A form on any site can post text here, but it cannot call that text JSON.
    media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
    if scope["method"] == "POST" and media_type != b"application/json":
        return refusal(415, "The body must be JSON, sent with the header Content-Type: application/json.")
    return None


def _limited(receive: Receive) -> Receive:
    """A chunked body states no length, so its bytes are counted as they come."""
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limits.BODY_BYTES:
            raise HTTPException(413, TOO_LARGE)
        return message

    return counted
