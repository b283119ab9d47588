"""Where the server's snapshots come from: this host's daemon, and the peers' /status.json."""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from fah_lifecycle.control import channel
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.control.survey import survey
from fah_lifecycle.errors import HostError
from fah_lifecycle.host import web
from fah_lifecycle.host.deadline import in_background
from fah_lifecycle.host.ledger import Ledger
from fah_lifecycle.report.snapshot import Snapshot, take_snapshot
from fah_lifecycle.words import length

MAX_PEER_BYTES = 500_000  # eight GPUs and a day of quarter-hour prices are 30 kB
STALE_SECONDS = 30
_PEER_SECONDS = 5
_WAIT_SECONDS = 1.5  # a later answer serves the next request
_REUSE_SECONDS = 1
_decoder = msgspec.json.Decoder(Snapshot)


class View(NamedTuple):
    name: str
    snapshot: Snapshot | None
    problem: str = ""  # why there is none
    is_local: bool = False


class Source:
    """At most one question is open at a time, so a host that never answers costs one thread."""

    def __init__(self, name: str, fetch: Callable[[], Snapshot], *, is_local: bool = False) -> None:
        self.name = name
        self._is_local = is_local
        self._fetch = fetch
        self._lock = threading.Lock()
        self._asking: Future[None] | None = None
        self._asked_at = 0.0
        self._latest: tuple[Snapshot, float] | None = None
        self._problem = "it has not answered yet"

    def ask(self) -> Future[None]:
        with self._lock:
            if not self._asking or (self._asking.done() and time.monotonic() - self._asked_at > _REUSE_SECONDS):
                self._asked_at, self._asking = time.monotonic(), in_background(self._refresh)
            return self._asking

    def _refresh(self) -> None:
        try:
            self._latest, self._problem = (self._fetch(), time.time()), ""
        except HostError as error:
            self._problem = str(error)

    def view(self) -> View:
        if not self._latest:
            return View(self.name, None, self._problem)
        snapshot, age = self._latest[0], max(time.time() - self._latest[1], 0)
        why = self._problem or snapshot.stale_reason or ("it is slow to answer" if age > STALE_SECONDS else None)
        age = round(snapshot.age_seconds + age, 1)
        snapshot = replace(snapshot, stale=snapshot.stale or bool(why), stale_reason=why, age_seconds=age)
        return View(self.name, snapshot, is_local=self._is_local)


def views(sources: Sequence[Source]) -> Iterator[View]:
    """As they come in."""
    deadline = time.monotonic() + _WAIT_SECONDS
    waiting = {source.ask(): source for source in sources}
    with suppress(TimeoutError):
        for done in as_completed(list(waiting), max(deadline - time.monotonic(), 0)):
            yield waiting.pop(done).view()
    yield from (source.view() for source in waiting.values())


def _decoded(answer: bytes, who: str) -> Snapshot:
    try:
        return _decoder.decode(answer)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise HostError(
            f"{who} sent something that is not a status", "Check that `fah serve` is what listens."
        ) from None


def peer(name: str, url: str, token: str | None) -> Source:
    def fetch() -> Snapshot:
        try:
            return _decoded(web.fetch(url, _PEER_SECONDS, token=token, most=MAX_PEER_BYTES, is_peer=True), "it")
        except web.WebError as error:
            cure = (
                error.cure if "token" in error.cure else "Check `systemctl status fah-serve` there, and serve.listen."
            )
            raise HostError(error.cause, cure) from None

    return Source(name, fetch)


def this_host(config_path: Path, state_dir: Path) -> Source:
    has_heard = False

    def fetch() -> Snapshot:
        nonlocal has_heard
        if answer := channel.ask(state_dir, b"", channel.PUBLIC):
            has_heard, snapshot = True, _decoded(answer, "fah-runaway")
            silence = (snapshot.daemon and snapshot.daemon.last_tick_seconds) or 0
            why = f"fah-runaway has not ticked for {length(silence)}" if silence > STALE_SECONDS else None
            return replace(snapshot, stale_reason=why)
        error = HostError("fah-runaway does not answer", "See `systemctl status fah-runaway`.")
        # With no privilege we see little by ourselves, so the daemon's last word is worth more.
        if has_heard or not (own := _look_without_daemon(config_path)):
            raise error
        return replace(own, stale_reason=str(error))

    return Source(socket.gethostname(), fetch, is_local=True)


def _look_without_daemon(config_path: Path) -> Snapshot | None:
    source = ConfigSource(config_path, time.time)
    if not source.current().usable:
        return None
    reconciler = Reconciler(source, read_only=True)
    situation = reconciler.peek()
    return take_snapshot(
        socket.gethostname(), survey(reconciler, situation), situation, Ledger(reconciler.store.directory)
    )
