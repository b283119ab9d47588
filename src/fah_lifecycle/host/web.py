"""One HTTP request, with limits on its time and size. No message quotes the address, which may hold a key."""

import http.client
import threading
import time
import urllib.error
import urllib.request
from functools import cache
from urllib.parse import urlsplit

from fah_lifecycle.errors import HostError
from fah_lifecycle.host.deadline import within
from fah_lifecycle.words import printable

MAX_REPLY_BYTES = 16_000_000
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_OPENING = threading.Lock()


class WebError(HostError):
    def __init__(self, cause: str, cure: str = "", *, is_passing: bool = False, retry_after: float = 0) -> None:
        super().__init__(cause, cure)
        self.is_passing = is_passing  # worth another try at once
        self.retry_after = retry_after


def request(url: str, seconds: float, json_body: bytes | None = None, token: str | None = None) -> bytes:
    try:
        return within(seconds, lambda: fetch(url, seconds, json_body, token))
    except TimeoutError:
        raise _too_slow(url, seconds) from None


def fetch(
    url: str,
    seconds: float,
    json_body: bytes | None = None,
    token: str | None = None,
    most: int = MAX_REPLY_BYTES,
    *,
    is_peer: bool = False,
) -> bytes:
    """A name lookup, or headers that trickle, can outlast `seconds`. A peer is asked directly, and may not redirect."""
    host = urlsplit(url).hostname
    question = urllib.request.Request(url, json_body, {"User-Agent": "fah-lifecycle"})
    if json_body:
        question.add_header("Content-Type", "application/json")
    if token:
        question.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        with _OPENING:
            opener = _opener(is_direct=is_peer or host in _LOOPBACK, may_redirect=not is_peer)
        deadline = time.monotonic() + seconds
        with opener.open(question, timeout=seconds) as reply:
            return _body(reply, deadline, most, host)
    except urllib.error.HTTPError as error:
        with error:
            wait = error.headers.get("Retry-After", "").strip()
        cure = {401: "Check the token.", 403: "Check the token.", 429: "We will ask less often."}.get(error.code)
        raise WebError(
            f"{host} answered HTTP {error.code}",
            cure or ("Check the feed's settings." if error.code < 500 else ""),
            is_passing=error.code >= 500 and not wait,
            retry_after=int(wait) if wait.isascii() and wait.isdigit() and len(wait) < 9 else 0,
        ) from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, TimeoutError):
            raise _too_slow(url, seconds) from None
        why = printable(getattr(reason, "strerror", None) or type(reason).__name__)
        raise WebError(f"cannot reach {host} ({why})", "Check the network.", is_passing=True) from None


def _too_slow(url: str, seconds: float) -> WebError:
    return WebError(f"{urlsplit(url).hostname} did not answer within {seconds:.0f} s")


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


@cache  # making one loads every root certificate
def _opener(*, is_direct: bool, may_redirect: bool) -> urllib.request.OpenerDirector:
    proxies = urllib.request.ProxyHandler({} if is_direct else None)
    return urllib.request.build_opener(proxies, *[] if may_redirect else [_NoRedirect])


def _body(reply: http.client.HTTPResponse, deadline: float, most: int, host: str | None) -> bytes:
    body = bytearray()
    while (reply.length or 0) + len(body) <= most:
        if time.monotonic() > deadline:
            raise TimeoutError
        if not (more := reply.read1(65536)):
            if reply.length:
                raise http.client.IncompleteRead(b"")
            return bytes(body)
        body += more
    raise WebError(f"{host} sent over {most / 10**6:g} MB", "Ask it for fewer prices.")
