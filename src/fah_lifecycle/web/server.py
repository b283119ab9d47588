"""The routes, behind Waitress."""

import base64
import errno
import hmac
import ipaddress
import logging
import socket
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
from waitress.server import create_server

from fah_lifecycle.config.model import Address
from fah_lifecycle.errors import HostError
from fah_lifecycle.web import page
from fah_lifecycle.web.metrics import exposition
from fah_lifecycle.web.sources import Source, View, views

_POLICY = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'"
_HEADERS = [("Cache-Control", "no-store"), ("Content-Security-Policy", _POLICY), ("X-Content-Type-Options", "nosniff")]
_ASSETS = {"/page.css": "text/css", "/page.js": "text/javascript"}


class Reply(NamedTuple):
    body: bytes
    kind: str = "text/plain"
    status: HTTPStatus = HTTPStatus.OK
    headers: Sequence[tuple[str, str]] = ()


class Site:
    """A WSGI application. `local` is None on a machine that only watches others."""

    def __init__(self, local: Source | None, cards: Sequence[Source], token: str | None, *, is_private: bool) -> None:
        self._local = local
        self._cards = cards
        self._token = token
        self._is_private = is_private

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        body, kind, status, more = self._refusal(environ) or self._route(environ.get("PATH_INFO") or "/")
        content = [("Content-Type", f"{kind}; charset=utf-8"), ("Content-Length", str(len(body)))]
        start_response(f"{status.value} {status.phrase}", [*content, *_HEADERS, *more])
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]

    def _refusal(self, environ: dict[str, Any]) -> Reply | None:
        if self._token and not hmac.compare_digest(
            _offered(environ.get("HTTP_AUTHORIZATION", "")), self._token.encode()
        ):
            text = b"Give the token as a bearer token, or as the password with any user name.\n"
            return Reply(text, status=HTTPStatus.UNAUTHORIZED, headers=[("WWW-Authenticate", 'Basic realm="fah"')])
        # Any web page can point a name of its own at 127.0.0.1, and would then be let read the answers.
        if self._is_private and not self._token and not _is_own_name(environ.get("HTTP_HOST", "localhost")):
            return Reply(b"Ask for localhost. To serve under another name, set a token.\n", status=HTTPStatus.FORBIDDEN)
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return Reply(b"This only reads.\n", status=HTTPStatus.METHOD_NOT_ALLOWED, headers=[("Allow", "GET, HEAD")])
        return None

    def _route(self, path: str) -> Reply:
        if path == "/":
            return Reply(page.render(views(self._cards)).encode(errors="replace"), "text/html")
        if path == "/metrics":
            return Reply(exposition(self._own().snapshot), "text/plain; version=0.0.4")
        if path == "/status.json":
            _, snapshot, problem, _ = self._own()
            status = HTTPStatus.OK if snapshot else HTTPStatus.SERVICE_UNAVAILABLE
            return Reply(msgspec.json.encode(snapshot or {"stale": True, "error": problem}), "application/json", status)
        if path in _ASSETS:
            return Reply((page.ASSETS / path[1:]).read_bytes(), _ASSETS[path])
        return Reply(b"There is /, /metrics and /status.json.\n", status=HTTPStatus.NOT_FOUND)

    def _own(self) -> View:
        return next(views([self._local])) if self._local else View("", None, "this machine only watches others")


def _offered(header: str) -> bytes:
    scheme, _, value = header.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode(errors="replace") if scheme.lower() == "bearer" else b""


def _is_own_name(header: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{header}").hostname or ""
        return name in ("localhost", socket.gethostname().lower()) or bool(ipaddress.ip_address(name).version)
    return False


def bind(address: Address) -> socket.socket:
    try:
        family, *_, where = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)[0]
        is_everywhere = address.host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server(where[:2], family=family, dualstack_ipv6=is_everywhere)
    except (OSError, UnicodeError) as error:
        cures = {errno.EADDRINUSE: "Is fah-serve.service running?", errno.EACCES: "Use a port above 1023."}
        cure = cures.get(getattr(error, "errno", 0), "Use an address of this host.")
        why = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise HostError(f"cannot listen on {address}: {why}", f"{cure} --listen chooses another.") from None


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def run(site: Site, listener: socket.socket) -> None:
    """Until Ctrl-C or SystemExit."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # select() cannot take the descriptors that a few hundred peers push ours up to.
    options = {"ident": "fah", "threads": 8, "max_request_body_size": 65536, "asyncore_use_poll": True}
    create_server(site, sockets=[listener], channel_timeout=30, **options).run()  # type: ignore[arg-type]
