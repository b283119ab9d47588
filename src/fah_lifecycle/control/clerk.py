"""Keeps the books: brings the ledger up to date and looks for faults. Never on the way of a start or a stop."""

import fcntl
import logging
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fah_lifecycle.control.alerting import Alerter
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.errors import HostError
from fah_lifecycle.host import files, procs
from fah_lifecycle.host.ledger import Ledger, LedgerDamaged
from fah_lifecycle.policy.client.results import unit_events
from fah_lifecycle.policy.client.state import ClientState
from fah_lifecycle.policy.faults import Signs
from fah_lifecycle.policy.memory import Event
from fah_lifecycle.policy.metering import Tally, Use, by_quarter, unbooked_runs, use_between
from fah_lifecycle.policy.sample import GpuReading
from fah_lifecycle.policy.situation import Situation

log = logging.getLogger(__name__)

_ROUND_SECONDS = 60  # also the most that a power cut can take from the ledger
_KEPT_UNITS = 50
_KEPT_USES = 17_280  # a day of readings, while the disk is full


class Clerk:
    def __init__(self, reconciler: Reconciler) -> None:
        self.ledger = Ledger(reconciler.store.directory)
        self.alerter = Alerter(reconciler.source, reconciler.clock)
        self._reconciler = reconciler
        self._gpus: GpuReading | None = None
        self._uses: deque[Use] = deque(maxlen=_KEPT_USES)
        self._in_hand: object = None
        self._finished: list[Event] | None = None
        self._unbooked: list[Event] = []

    def meter(self, gpus: GpuReading | None) -> None:
        """From the daemon's loop, with the watchdog's latest reading: None while nothing runs."""
        last, self._gpus = self._gpus, gpus
        if last and gpus and gpus is not last:
            taken_at = self._reconciler.clock() - (time.monotonic() - gpus.taken_at)
            if use := use_between(last, gpus, taken_at, self._reconciler.source.current().base_load):
                self._uses.append(use)

    def round(self) -> float:
        """Returns the seconds until the next is due."""
        situation = self._reconciler.peek()
        sighting, client = situation.observation.sighting, self._ask_client(situation)
        cores = len(procs.cores(procs.family(sighting.pid, sighting.cgroup))) if sighting.running else 0
        for fault in self.alerter.judge(Signs(situation, cores, self._gpus, client, self._finished)):
            if fault.kind == "lost_gpu":
                self._unbooked.append(Event(fault.since, "lost_gpu", fault.text))
        self.book(situation)
        return min(max(situation.config.alerts.patience / 2, 1), _ROUND_SECONDS)

    def book(self, situation: Situation) -> None:
        """Only what has been recorded: whoever records this look will word its events, and date them."""
        schedule, memory = situation.config.schedule, self._reconciler.store.load()
        is_sure = situation.running and memory.seen == situation.memory.seen and memory.boot_id == procs.boot_id()
        uses = [self._uses.popleft() for _ in range(len(self._uses))]

        def tally(booked_until: float) -> tuple[dict[int, Tally], float]:
            runs = unbooked_runs(memory, booked_until, situation.now, is_running=bool(is_sure))
            return by_quarter(schedule, runs, uses), runs[-1].end if runs else min(booked_until, situation.now)

        entry = (situation.now, [*memory.events, *self._unbooked], schedule.currency or "", tally)
        try:
            try:
                self.ledger.book(*entry)
            except LedgerDamaged:
                self.ledger.set_aside()
                self.ledger.book(*entry)
        except HostError:
            self._uses.extendleft(reversed(uses[: _KEPT_USES - len(self._uses)]))
            raise
        self._unbooked = []

    def _ask_client(self, situation: Situation) -> ClientState | None:
        if not situation.running or not situation.config.client_url:
            return None
        from fah_lifecycle.host.client import open_client

        with suppress(HostError), open_client(situation.config.client_url) as session:
            client = session.state
            # Its history is large, and changes only when a unit leaves.
            in_hand = ({unit.id for unit in client.units}, [group.lost_units for group in client.groups])
            if in_hand != self._in_hand and (finished := session.finished_units()) is not None:
                events = list(unit_events(finished))
                self._in_hand, self._finished = in_hand, events[-_KEPT_UNITS:]
                self._unbooked = list(dict.fromkeys(self._unbooked + events))
            return client
        return None


def keep_books_once(reconciler: Reconciler, *, may_send: bool) -> None:
    """For a command, while there is no daemon. Only a timer's waits for alerts to go out."""
    with _turn(reconciler) as is_ours:
        if not is_ours:
            return
        clerk = Clerk(reconciler)
        for job in (clerk.round, clerk.alerter.deliver) if may_send else (clerk.round,):
            try:
                if clerk.alerter.is_saved:  # else every timer would send the same alert again
                    job()
            except HostError as error:
                log.warning("%s", error)


@contextmanager
def _turn(reconciler: Reconciler) -> Iterator[bool]:
    """Two timers can fire together."""
    try:
        descriptor = files.open_shared(reconciler.store.directory / "books.lock", 0o660)
    except OSError:
        yield False
        return
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        yield False
    else:
        yield True
    finally:
        os.close(descriptor)
