"""What fah-start, fah-stop and the host's shutdown and sleep units do."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec.structs import replace

from fah_lifecycle.config.model import Condor
from fah_lifecycle.control import rivals
from fah_lifecycle.control.oneshots import reset_oneshots
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.errors import HostError
from fah_lifecycle.host import nvml
from fah_lifecycle.policy.memory import Leaving
from fah_lifecycle.policy.rivals import give_way
from fah_lifecycle.policy.situation import Amendment, Situation

log = logging.getLogger(__name__)

# If the host is still awake this long after saying it would go, it is not going.
_LEAVING_SECONDS = 20 * 60
_PORT_SECONDS = 10  # for a client that has just started, when it would otherwise sit paused until the next timer


def carry_out(reconciler: Reconciler, amend: Amendment | None) -> Situation:
    """Records the override if there is one, reconciles, and leaves the oneshot units ready."""
    if _is_start_likely(reconciler, amend):
        reconciler.observer.expect_start(reconciler.source.current().workload)
    first = reconciler.look(amend)
    if first.decision.run:
        _reset(reconciler)  # first, because a stuck unit's ExecStop= would undo the start
        try:
            return reconciler.converge()
        except HostError:
            if first.config.condor.mode:  # the startd follows its window whatever becomes of folding
                stand_in_for_daemon(reconciler, reconciler.peek())
            raise
    try:
        situation = reconciler.converge()  # first, so that D-Bus cannot delay a stop
    finally:
        was_stuck = _reset(reconciler)
    return reconciler.converge() if was_stuck else situation


def _is_start_likely(reconciler: Reconciler, amend: Amendment | None) -> bool:
    """From the memory alone, before the first look."""
    memory, now = reconciler.store.load(), reconciler.clock()
    if not memory.seen or memory.seen.running or memory.errand:
        return False
    memory = amend(memory, now) if amend else memory
    return not memory.hold and (
        memory.order.run if memory.order else reconciler.source.current().schedule.state_at(now)[0]
    )


def stand_in_for_daemon(reconciler: Reconciler, situation: Situation) -> Situation:
    """One round of the daemon's chores, so that the timers alone still undo a finish or give way."""
    if situation.config.condor == Condor() and not situation.memory.switch:
        return _tend_once(reconciler, situation)
    from fah_lifecycle.control.startd import StartdKeeper

    keeper = StartdKeeper(reconciler)
    if situation.config.condor.mode or situation.memory.switch:
        situation = keeper.settle(situation)
    situation = _tend_once(reconciler, situation)
    if situation.config.condor.advertise and not reconciler.store.has_daemon():
        try:
            keeper.advertise(situation)
        except HostError as error:
            log.warning("%s", error)
    return situation


def _tend_once(reconciler: Reconciler, situation: Situation) -> Situation:
    if not situation.running or reconciler.store.has_daemon():
        return situation
    if rivals.is_watching(situation) and (why := rivals.spot_rival(situation, nvml.read_once)):
        return reconciler.converge(lambda memory, now: give_way(memory, situation.config.give_way, why, now))
    config, memory = situation.config, situation.memory
    has_business = memory.claims or memory.drain or memory.swap or config.finish_auto or config.stop_at_checkpoint
    if not config.client_url or not has_business:
        return situation
    from fah_lifecycle.control.tender import visit

    try:
        visit(reconciler, _PORT_SECONDS if situation.memory.claims else 0)
    except HostError as error:
        log.info("going on without the client: %s", error)
    return reconciler.converge()


@contextmanager
def keeping_books(reconciler: Reconciler, *, may_send: bool) -> Iterator[None]:
    """Afterwards, also after a failure, unless the daemon is there to do it."""
    try:
        yield
    finally:
        if not reconciler.store.has_daemon() and reconciler.source.current().usable:
            from fah_lifecycle.control.clerk import keep_books_once

            keep_books_once(reconciler, may_send=may_send)


def refresh_prices(reconciler: Reconciler, situation: Situation) -> Situation:
    """After the reconcile, so that a slow feed cannot delay a stop."""
    if not situation.config.feed:
        return situation
    if not reconciler.store.has_daemon() or not situation.running:
        reconciler.source.fetch_prices()
    return situation if reconciler.source.current() is situation.config else reconciler.converge()


def attend_edges(reconciler: Reconciler, situation: Situation, seconds: float) -> Situation:
    """Waits for any edge that comes before the timer fires again, so that a moving edge is kept to the second."""
    deadline = situation.now + seconds
    while True:
        # The schedule's own too, since an order may be lifted meanwhile.
        edges = (situation.decision.until, situation.config.schedule.state_at(situation.now)[1])
        edge = min((at for at in edges if at is not None and situation.now < at <= deadline), default=None)
        if edge is None or edge - reconciler.clock() > seconds:  # or the clock was set back
            return situation
        while 0 < (left := edge - reconciler.clock()) <= seconds and reconciler.source.current() is situation.config:
            time.sleep(min(left, 1))
        situation = stand_in_for_daemon(reconciler, reconciler.converge())


def _reset(reconciler: Reconciler) -> bool:
    try:
        return reset_oneshots(reconciler)
    except HostError as error:
        log.warning("could not reset the timers' units: %s", error)
        return True


def leave(reconciler: Reconciler, to: Literal["shutdown", "suspend"]) -> Situation | None:
    """Stops the workload ahead of the host. This is no manual stop: boot and resume decide afresh."""
    try:
        if to == "shutdown" and not reconciler.observer.systemd.is_shutting_down():
            return None  # someone stopped or restarted just the unit
    except HostError:
        pass  # a bus that has gone is a sign of shutdown
    leaving = Leaving(to, time.monotonic() + _LEAVING_SECONDS)
    return reconciler.converge(lambda memory, now: replace(memory, leaving=leaving))


def come_back(reconciler: Reconciler) -> None:
    if reconciler.store.load().leaving:
        reconciler.store.update(lambda memory: replace(memory, leaving=None))
