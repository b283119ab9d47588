"""The daemon's slow, repeated jobs. Each has a thread of its own, so that none can hold up another, or a stop."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from fah_lifecycle.control import rivals
from fah_lifecycle.control.clerk import Clerk
from fah_lifecycle.control.oneshots import reset_oneshots
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.errors import HostError
from fah_lifecycle.host.deadline import Worker
from fah_lifecycle.host.nvml import Nvml
from fah_lifecycle.policy.client.state import CLIENT_START_SECONDS
from fah_lifecycle.policy.rivals import give_way
from fah_lifecycle.policy.sample import GpuReading
from fah_lifecycle.policy.situation import Situation

if TYPE_CHECKING:
    from fah_lifecycle.control.startd import StartdKeeper

_RESET_SECONDS = 10
_CLOSE_SECONDS = 3
_VISIT_SECONDS = 30
_EAGER_SECONDS = 2  # while a client is starting, or a drain is on
_RIVAL_SECONDS = 3
_STARTD_SECONDS = 0.8
_IDLE_STARTD_SECONDS = 5
_PRICE_SECONDS = 30  # only a look at whether a fetch is due, so that a suspend does not put it off


class Chore:
    def __init__(self) -> None:
        self.fault = ""
        self._worker = Worker()
        self._future: Future[float] | None = None
        self._due_at = 0.0
        self._began_at = 0.0
        self._occasion: object = None

    def hurry_if_new(self, occasion: object) -> None:
        if occasion != self._occasion:
            self._occasion, self._due_at = occasion, 0

    def after(self, job: Callable[[], None]) -> Future[None]:
        """Once, when the job in hand is done."""
        return self._worker.submit(job)

    def tick(self, at: float, job: Callable[[], float], retry_seconds: float) -> None:
        """`job` returns the seconds until it is due again. Any error but a HostError is a bug, and is raised."""
        if self._future and self._future.done():
            finished, self._future = self._future, None
            try:
                wait, self.fault = finished.result(), ""
            except HostError as error:
                wait, self.fault = retry_seconds, str(error)
            self._due_at = min(self._due_at, max(at - 1, self._began_at) + wait)  # it ended up to a tick ago
        if not self._future and at >= self._due_at:
            self._due_at, self._began_at = math.inf, at
            self._future = self._worker.submit(job)


class Chores:
    """For one state_dir."""

    def __init__(self, reconciler: Reconciler, wake: Callable[[], None]) -> None:
        self.units, self.client, self.rivals, self.prices = Chore(), Chore(), Chore(), Chore()
        self.startd, self.adverts, self.books, self.alerts = Chore(), Chore(), Chore(), Chore()
        self.clerk = Clerk(reconciler)
        self._reconciler = reconciler
        self._wake = wake
        self._nvml = Nvml()
        self._nvml_is_open = False

    def tick(self, situation: Situation | None, gpus: GpuReading | None, at: float) -> None:
        """`gpus` is the watchdog's reading, which it takes only while the workload runs."""
        reconciler = self._reconciler
        self._keep_books(situation, gpus, at)
        self.units.tick(at, lambda: _reset(reconciler), _RESET_SECONDS)
        self.prices.hurry_if_new(feed := reconciler.source.current().feed)
        if feed:
            self.prices.tick(at, lambda: min(reconciler.source.fetch_prices(), _PRICE_SECONDS), _PRICE_SECONDS)
        if not situation:
            return
        self._beside_condor(situation, at)
        if rivals.is_watching(situation) or self._nvml_is_open:
            self.rivals.tick(at, lambda: self._look_around(situation, gpus or GpuReading()), _RIVAL_SECONDS)
        if not situation.running or not situation.config.client_url:
            self.client.fault = ""
            return
        sighting, memory = situation.observation.sighting, situation.memory
        occasion = (sighting.run_id, situation.config, situation.decision.until, memory.ordered_at, memory.errand)
        self.client.hurry_if_new(occasion)
        is_starting = reconciler.clock() - sighting.started_at < CLIENT_START_SECONDS
        pause = _EAGER_SECONDS if is_starting or memory.drain or memory.swap else _VISIT_SECONDS
        self.client.tick(at, lambda: self._visit(pause), pause)
        if is_starting:
            self.client.fault = ""

    def close(self) -> None:
        """Books the last minute."""
        with suppress(HostError, TimeoutError):
            self.books.after(lambda: self.clerk.book(self._reconciler.peek())).result(_CLOSE_SECONDS)

    @cached_property
    def keeper(self) -> "StartdKeeper":
        from fah_lifecycle.control.startd import StartdKeeper

        return StartdKeeper(self._reconciler, self._wake)

    def _keep_books(self, situation: Situation | None, gpus: GpuReading | None, at: float) -> None:
        """Also while a reconcile fails or hangs, which is when an alert matters most."""
        self.clerk.meter(gpus)
        if situation:
            lost = [gpu.index for gpu in gpus.gpus if gpu.lost] if gpus else []
            self.books.hurry_if_new((situation.memory.events, situation.decision.cause, situation.config, lost))
        self.books.tick(at, self.clerk.round, _VISIT_SECONDS)
        if self.clerk.alerter.standing.letters:
            self.alerts.tick(at, self.clerk.alerter.dispatch, _VISIT_SECONDS)

    def _beside_condor(self, situation: Situation, at: float) -> None:
        settings, decision = situation.config.condor, situation.decision

        def keep_startd() -> float:
            self.keeper.round(situation)
            switch = situation.memory.switch
            matters = situation.running or decision.run or decision.cause in ("production", "startd")
            return _STARTD_SECONDS if matters or (switch and switch.tries) else _IDLE_STARTD_SECONDS

        def advertise() -> float:
            self.keeper.advertise(situation)
            return _EAGER_SECONDS

        if settings.mode or situation.memory.switch:
            occasion = (
                situation.running,
                decision.cause,
                situation.config.schedule.state_at(self._reconciler.clock())[0],
            )
            self.startd.hurry_if_new(occasion)
            self.startd.tick(at, keep_startd, _IDLE_STARTD_SECONDS)
        if settings.advertise:
            self.adverts.tick(at, advertise, _VISIT_SECONDS)

    def _visit(self, pause: float) -> float:
        from fah_lifecycle.control.tender import visit  # a host with no client never loads the WebSocket library

        look_at = visit(self._reconciler).look_at
        self._wake()
        return pause if look_at is None else min(pause, max(look_at - self._reconciler.clock(), 1))

    def _look_around(self, situation: Situation, gpus: GpuReading) -> float:
        is_watching = rivals.is_watching(situation)
        self._nvml_is_open = is_watching and not situation.running and situation.config.give_way.gpu
        if not self._nvml_is_open:
            self._nvml.close()
        read_gpus = self._nvml.read if self._nvml_is_open else lambda: gpus
        if is_watching and (why := rivals.spot_rival(situation, read_gpus)):
            self._reconciler.look(lambda memory, now: give_way(memory, situation.config.give_way, why, now))
            self._wake()
        return min(_RIVAL_SECONDS, situation.config.give_way.quiet / 2)


def _reset(reconciler: Reconciler) -> float:
    reset_oneshots(reconciler)
    return _RESET_SECONDS
