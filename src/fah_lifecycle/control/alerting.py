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

from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.errors import FahError, HostError
from fah_lifecycle.host import files, procs
from fah_lifecycle.host.couriers import Courier, couriers
from fah_lifecycle.host.deadline import in_background
from fah_lifecycle.policy import outbox
from fah_lifecycle.policy.faults import Fault, Faults, Signs, review
from fah_lifecycle.policy.outbox import Alert, Letter
from fah_lifecycle.report.alerts import alert_of

log = logging.getLogger(__name__)

_RESERVED_BYTES = 16384  # so that it can be saved on a full disk


class Standing(msgspec.Struct, frozen=True):
    """A stored format: add fields with defaults, never rename one."""

    faults: Faults = Faults()
    letters: tuple[Letter, ...] = ()


class Alerter:
    """One process at a time writes: the daemon, else a timer's command."""

    def __init__(self, source: ConfigSource, clock: Callable[[], float]) -> None:
        self._source = source
        self._clock = clock
        self._path = Path(source.current().state_dir, "alerts.json")
        self._lock = threading.Lock()
        self._sending: dict[str, Future[None]] = {}
        self._problem: FahError | None = None
        self.is_saved = True
        self.standing = Standing()
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):  # at worst, an alert is sent again
            self.standing = msgspec.json.decode(procs.read(str(self._path)), type=Standing)

    def judge(self, signs: Signs) -> list[Fault]:
        """Returns the faults that are newly raised. A target that is added or mended hears of those that stand."""
        settings, host = signs.situation.config.alerts, socket.gethostname()
        found, self._problem = couriers(settings)
        targets = tuple(courier.id for courier in found)
        with self._lock:
            before, faults, new = self.standing.faults.raised, review(self.standing.faults, signs), []
            for fault in (fault for key, fault in before.items() if key not in faults.raised):
                new += [Letter(alert_of(host, fault, signs.situation, is_firing=False), each) for each in fault.told]
            for key, fault in faults.raised.items():
                untold = tuple(each for each in targets if each not in fault.told and fault.kind not in settings.mute)
                new += [Letter(alert_of(host, fault, signs.situation, is_firing=True), each) for each in untold]
                faults.by_key[key] = replace(fault, told=fault.told + untold)
            letters = outbox.post(self.standing.letters, new)
            self._keep(Standing(faults, tuple(each for each in letters if each.target in targets or self._problem)))
        return [fault for key, fault in faults.raised.items() if key not in before]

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
            for courier in couriers(self._source.current().alerts)[0]:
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
        if self._problem:
            yield f"some alerts cannot be sent: {self._problem}"
        for problem in dict.fromkeys(letter.problem for letter in self.standing.letters if letter.problem):
            yield f"alerts are waiting to be sent: {problem}"

    def _keep(self, standing: Standing) -> None:
        if standing != self.standing or not self.is_saved or not self._path.exists():
            self.standing, self.is_saved = standing, False
            with suppress(OSError):
                data = msgspec.json.encode(standing).ljust(_RESERVED_BYTES)
                try:
                    files.write_atomically(self._path, data)
                except OSError:
                    files.overwrite(self._path, data)
                self.is_saved = True


def try_sending(courier: Courier, alert: Alert, directory: Path) -> str:
    """Why it failed, if it did."""
    try:
        courier.send(alert, directory)
    except HostError as error:
        return str(error)
    return ""
