"""Remembers the faults that stand, and sends word of each once when it is raised and once when it clears."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fah_lifecycle.config.model import Alerts
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.errors import FahError, HostError
from fah_lifecycle.host import files, procs
from fah_lifecycle.host.couriers import Courier, couriers
from fah_lifecycle.host.deadline import in_background
from fah_lifecycle.policy import outbox
from fah_lifecycle.policy.faults import Fault, Faults, Signs, review
from fah_lifecycle.policy.memory import Event
from fah_lifecycle.policy.outbox import Alert, Letter
from fah_lifecycle.report.alerts import alert_of

log = logging.getLogger(__name__)


class Standing(msgspec.Struct, frozen=True):
    """A stored format: add fields with defaults, never rename one."""

    faults: Faults = {}
    letters: tuple[Letter, ...] = ()
    last_recovery: Event | None = None  # that has been told of

    @property
    def raised(self) -> list[Fault]:
        return [fault for fault in self.faults.values() if fault.is_raised]


class Alerter:
    """One process at a time writes: the daemon, else a timer's command."""

    def __init__(self, source: ConfigSource, clock: Callable[[], float]) -> None:
        self._source = source
        self._clock = clock
        self._path = Path(source.current().state_dir, "alerts.json")
        self._lock = threading.Lock()
        self._sending: dict[str, Future[None]] = {}
        self.is_saved = True
        self.standing = Standing()
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):  # at worst, an alert is sent again
            self.standing = msgspec.json.decode(procs.read(str(self._path)), type=Standing)

    def judge(self, signs: Signs) -> None:
        """While the file of URLs cannot be read it raises, and the news waits."""
        settings = signs.situation.config.alerts
        with self._lock:
            faults, raised, cleared = review(self.standing.faults, self.standing.last_recovery, signs)
            news = [(fault, False) for fault in cleared] + [(fault, True) for fault in raised]
            alerts = [
                alert_of(socket.gethostname(), fault, signs.situation, is_firing=is_firing)
                for fault, is_firing in news
                if fault.kind not in settings.mute
            ]
            letters = self.standing.letters
            if alerts or letters:
                letters = outbox.post(letters, alerts, [courier.id for courier in _couriers(settings)])
            self._keep(Standing(faults, letters, signs.last_recovery))

    def dispatch(self) -> float:
        """Each target has a thread, so that a dead one holds up no other. Returns when to call again."""
        for sending in self._sending.values():
            if sending.done():
                sending.result()  # a bug is raised
        self._sending = {target: sending for target, sending in self._sending.items() if not sending.done()}
        if (
            waiting := {letter.target for letter in outbox.due(self.standing.letters, self._clock())}
            - self._sending.keys()
        ):
            for courier in _couriers(self._source.current().alerts):
                if courier.id in waiting:
                    self._sending[courier.id] = in_background(partial(self._send_due, courier))
        return 1

    def deliver(self) -> None:
        """The same, and waits for it."""
        self.dispatch()
        for sending in self._sending.values():
            sending.result()

    def _send_due(self, courier: Courier) -> None:
        while letter := next(
            (x for x in outbox.due(self.standing.letters, self._clock()) if x.target == courier.id), None
        ):
            problem = try_sending(courier, letter.alert, self._source.path.parent)
            if problem and letter.tries in (0, len(outbox.RETRY_WAITS)):
                log.warning(
                    "%s the alert %r: %s", "gave up" if letter.tries else "will retry", letter.alert.title, problem
                )
            with self._lock:
                letters = outbox.after_try(self.standing.letters, letter, problem, self._clock())
                self._keep(replace(self.standing, letters=letters))

    def warnings(self) -> Iterator[str]:
        for problem in dict.fromkeys(letter.problem for letter in self.standing.letters if letter.problem):
            yield f"alerts are waiting to be sent: {problem}"

    def _keep(self, standing: Standing) -> None:
        if standing != self.standing or not self.is_saved:
            self.standing, self.is_saved = standing, False
            with suppress(OSError):
                files.write_atomically(self._path, msgspec.json.encode(standing))
                self.is_saved = True


def _couriers(settings: Alerts) -> list[Courier]:
    try:
        return couriers(settings)
    except FahError as error:
        raise HostError(f"no alert can be sent: {error.cause}", error.cure) from None


def try_sending(courier: Courier, alert: Alert, directory: Path) -> str:
    """Why it failed, if it did."""
    try:
        courier.send(alert, directory)
    except HostError as error:
        return str(error)
    return ""
