"""One HTTP request, with limits on its time and size. No message quotes the address, which may hold a key."""

import http.client
import time
import urllib.error
import urllib.request
from urllib.parse import urlsplit

from fah_lifecycle.errors import HostError
from fah_lifecycle.host.deadline import within
from fah_lifecycle.words import printable

MAX_REPLY_BYTES = 16_000_000
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class WebError(HostError):
    def __init__(self, cause: str, cure: str = "", *, is_passing: bool = False, retry_after: float = 0) -> None:
        super().__init__(cause, cure)
        self.is_passing = is_passing  # worth another try at once
        self.retry_after = retry_after


def request(url: str, seconds: float, json_body: bytes | None = None, token: str | None = None) -> bytes:
    host = urlsplit(url).hostname
    try:
        return within(seconds, lambda: _exchange(url, seconds, json_body, token))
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
            raise WebError(f"{host} did not answer within {seconds:.0f} s") from None
        why = printable(getattr(reason, "strerror", None) or type(reason).__name__)
        raise WebError(f"cannot reach {host} ({why})", "Check the network.", is_passing=True) from None


def _exchange(url: str, seconds: float, json_body: bytes | None, token: str | None) -> bytes:
    deadline, host = time.monotonic() + seconds, urlsplit(url).hostname
    question = urllib.request.Request(url, json_body, {"User-Agent": "fah-lifecycle"})
    if json_body:
        question.add_header("Content-Type", "application/json")
    if token:
        question.add_unredirected_header("Authorization", f"Bearer {token}")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if host in _LOOPBACK else None))
    with opener.open(question, timeout=seconds) as reply:
        body = bytearray()
        while (reply.length or 0) + len(body) <= MAX_REPLY_BYTES:
            if time.monotonic() > deadline:
                raise TimeoutError
            if not (more := reply.read1(65536)):
                if reply.length:
                    raise http.client.IncompleteRead(b"")
                return bytes(body)
            body += more
    raise WebError(f"{host} sent over {MAX_REPLY_BYTES // 10**6} MB", "Ask it for fewer prices.")
