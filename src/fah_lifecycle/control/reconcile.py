"""Observe, decide, act, record: what a timer, a command, a boot and a daemon tick all do.

Any number of these may run at once. Each records what it is about to do together with the look that led to
it, and that record is refused if anyone else has recorded anything since. So there is no lock to wait for.
"""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from fah_lifecycle.control import rivals
from fah_lifecycle.control.driver import PROBE_SECONDS, await_driver
from fah_lifecycle.control.observer import Observer
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.control.store import Store
from fah_lifecycle.errors import DriverMismatch, HostError, NotSetUp
from fah_lifecycle.host import nvml, procs
from fah_lifecycle.policy import budget
from fah_lifecycle.policy.chronicle import chronicle
from fah_lifecycle.policy.learn import LAUNCH_SECONDS, stopped_by_hand
from fah_lifecycle.policy.memory import Event, Lease, Memory, Pause, logged, noted
from fah_lifecycle.policy.rivals import give_way
from fah_lifecycle.policy.situation import Amendment, Situation, assess
from fah_lifecycle.words import iso, length

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_SLACK_SECONDS = 60  # for the quick calls around a slow one
_MAX_ACTIONS = 50


def new_lease(seconds: float) -> Lease:
    me = procs.process(os.getpid())
    return Lease(os.getpid(), me.started if me else 0, time.monotonic() + seconds)


def _why_stop(situation: Situation) -> str:
    return "it is to start afresh" if situation.decision.run else situation.decision.reason


class Reconciler:
    def __init__(
        self,
        source: ConfigSource,
        clock: Callable[[], float] = time.time,
        *,
        read_only: bool = False,
        polling: bool = False,
    ) -> None:
        state_dir = Path(source.current().state_dir)
        self.source = source
        self.clock = clock
        self.store = Store(state_dir)
        self.observer = Observer(state_dir, clock, read_only=read_only, polling=polling)
        self.on_pull: Callable[[int, int], None] = lambda done, total: None
        self._held: Lease | None = None
        self.due_by = 0.0  # on the monotonic clock; converge() is wedged if it is still at it by then

    def peek(self, amend: Amendment | None = None) -> Situation:
        """What a reconcile would find and do."""
        return self._assess(self.store.load(), amend)

    def _assess(self, memory: Memory, amend: Amendment | None) -> Situation:
        config = self.source.current()
        observation = self.observer.observe(config, memory)
        return assess(config, self.clock(), observation, memory, amend)

    def look(self, amend: Amendment | None = None, claim: Callable[[Situation], Memory] | None = None) -> Situation:
        """Records what was learnt, and what `claim` adds to it. The result is as things stood before the claim."""
        self.source.keep_copy()
        while True:
            before = self.store.load()
            situation = self._assess(before, amend)
            after = chronicle(before, claim(situation) if claim else situation.memory, situation)
            if self.store.commit(before, after):
                if (ending := situation.observation.ending) and ending.kind == "crashed":
                    log.warning("%s", ending.detail)
                return situation

    def converge(self, amend: Amendment | None = None) -> Situation:
        """Acts until the host is as it should be. Raises HostError if a start or a stop fails."""
        actions = 0
        while actions < _MAX_ACTIONS:
            self.due_by = time.monotonic() + 2 * _SLACK_SECONDS
            situation, amend = self.look(amend, self._claim), None
            match situation.step:
                case "none":
                    if situation.running:
                        self.keep_identity(situation)
                    return situation
                case "wait" | "look":
                    time.sleep(_POLL_SECONDS)
                    continue
                case "start":
                    self._start(situation)
                case "stop":
                    self._stop(situation)
            actions += 1
        raise HostError("something keeps undoing our starts and stops", "Look for another timer or script.")

    def keep_identity(self, situation: Situation) -> None:
        with suppress(HostError):  # the next start tries again, and minds
            self.observer.workload(situation.observation.workload).keep_identity(situation.observation.sighting)

    def _claim(self, situation: Situation) -> Memory:
        memory, observation = situation.memory, situation.observation
        if situation.step == "start":
            seconds = self.observer.workload(observation.workload).prepare_seconds + LAUNCH_SECONDS
            seconds += situation.config.watchdog.driver_wait + PROBE_SECONDS
            memory = replace(memory, starting=self._lease(seconds), launched_at=None)
        elif situation.step == "stop" and memory.seen:
            lease = self._lease(observation.sighting.grace_seconds)
            memory = replace(
                memory, stopping=lease, seen=replace(memory.seen, stop_asked=True, stop_why=_why_stop(situation))
            )
        return memory

    def _lease(self, seconds: float) -> Lease:
        self._held = new_lease(seconds + _SLACK_SECONDS)
        self.due_by = self._held.expires + _SLACK_SECONDS
        return self._held

    @contextmanager
    def _holding(self, field: Literal["starting", "stopping"]) -> Iterator[None]:
        try:
            yield
        finally:
            self.store.update(
                lambda memory: replace(memory, **{field: None}) if getattr(memory, field) == self._held else memory
            )

    def _start(self, situation: Situation) -> None:
        workload = self.observer.workload(situation.observation.workload)
        called_off = False

        def is_wanted(now: Situation) -> bool:
            is_ours = now.memory.starting == self._held and now.config.workload == situation.config.workload
            return is_ours and now.decision.run and now.running is False and not now.memory.unsticking

        def progress(done: int, total: int) -> bool:
            nonlocal called_off
            self.on_pull(done, total)
            now = self.look()
            if now.running is None:
                raise HostError(now.observation.sighting.problem)
            called_off = called_off or not is_wanted(now)
            return not called_off

        def launch(now: Situation) -> Memory:
            if not is_wanted(now):
                return now.memory
            memory = noted(now.memory, "start", "; ".join(warnings))
            return replace(budget.count_start(memory, now.now), launched_at=now.now, launch_why=now.decision.reason)

        if rivals.is_watching(situation) and (why := rivals.spot_rival(situation, nvml.read_once)):
            self.store.update(
                lambda memory: give_way(replace(memory, starting=None), situation.config.give_way, why, self.clock())
            )
            return
        if not self._is_clear_of_condor(is_wanted):
            with self._holding("starting"):
                return
        log.info("starting: %s", situation.decision.reason)
        is_counted = False
        with self._holding("starting"):
            try:
                warnings = await_driver(situation.config.watchdog.driver_wait, lambda: progress(0, 0))
                warnings += [] if called_off else workload.prepare(progress, recreate=situation.memory.recreate)
                if situation.memory.retries.lacks_set_up and not called_off:
                    self.store.update(lambda now: replace(now, retries=replace(now.retries, lacks_set_up=False)))
                if called_off or not self._is_clear_of_condor(is_wanted) or not is_wanted(self.look(claim=launch)):
                    return
                is_counted = True
                for warning in warnings:
                    log.warning("%s", warning)
                workload.start()
            except HostError as error:
                self._record_failed_start(error, is_counted=is_counted)
                raise
            self.look()  # while the lease still keeps others from taking a quick death for no start at all

    def _is_clear_of_condor(self, is_wanted: Callable[[Situation], bool]) -> bool:
        """What is recorded of the startd may be minutes old."""
        if not self.source.current().condor.mode:
            return True
        from fah_lifecycle.control.startd import StartdKeeper

        StartdKeeper(self).refresh()
        return is_wanted(self.look())

    def _record_failed_start(self, error: HostError, *, is_counted: bool) -> None:
        now = self.clock()

        def record(memory: Memory) -> Memory:
            if not isinstance(error, NotSetUp):  # which is tried again without end
                memory = logged(memory, Event(now, "failed_start", str(error)))
            if isinstance(error, NotSetUp):
                memory = replace(memory, retries=replace(memory.retries, lacks_set_up=True))
                return budget.explain_start(memory, now, str(error))
            memory = replace(memory if is_counted else budget.count_start(memory, now), launched_at=None)
            if isinstance(error, DriverMismatch):
                return replace(memory, pause=Pause(error.cause))
            return budget.explain_start(memory, now, str(error))

        self.store.update(record)

    def _stop(self, situation: Situation) -> None:
        sighting = situation.observation.sighting
        log.info("stopping, with up to %s of grace: %s", length(sighting.grace_seconds), _why_stop(situation))
        workload, began = self.observer.workload(situation.observation.workload), self.clock()
        with self._holding("stopping"):
            try:
                killed = workload.stop(sighting)
            except HostError:
                self.store.update(
                    lambda memory: replace(memory, seen=memory.seen and replace(memory.seen, stop_asked=False))
                )
                raise
            note = ""
            if killed:
                note = (
                    f"the workload was killed at {iso(self.clock(), situation.config.schedule.zone)} because it "
                    f"outlasted its {length(sighting.grace_seconds)} of grace. Check the client's log for lost units."
                )
                log.warning("%s", note)
            self.store.update(lambda memory: noted(memory, "stop", note))
            # A restart or a suspend must not undo a slow `docker stop` that it happened to meet.
            with suppress(HostError):
                is_first_try = situation.memory.seen and not situation.memory.seen.stop_why
                if is_first_try and (at := workload.stop_begun_before(sighting, began)):
                    self.look(lambda memory, now: stopped_by_hand(memory, at, now))
        self.keep_identity(situation)
