"""The daemon's slow, repeated jobs. Each has a thread of its own, so that none can hold up another, or a stop."""

import math
from collections.abc import Callable
from concurrent.futures import Future

from fah_lifecycle.config.model import Feed
from fah_lifecycle.control import rivals
from fah_lifecycle.control.oneshots import reset_oneshots
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.errors import HostError
from fah_lifecycle.host.deadline import Worker
from fah_lifecycle.host.nvml import Nvml
from fah_lifecycle.policy.client.state import CLIENT_START_SECONDS
from fah_lifecycle.policy.rivals import give_way
from fah_lifecycle.policy.sample import GpuReading
from fah_lifecycle.policy.situation import Situation

_RESET_SECONDS = 10
_VISIT_SECONDS = 30
_EAGER_SECONDS = 2  # while a client is starting, or a drain is on
_RIVAL_SECONDS = 3
_PRICE_SECONDS = 30  # only a look at whether a fetch is due, so that a suspend does not put it off


class Chore:
    def __init__(self) -> None:
        self.fault = ""
        self._worker = Worker()
        self._future: Future[float] | None = None
        self._due_at = 0.0

    def hurry(self) -> None:
        self._due_at = 0

    def tick(self, at: float, job: Callable[[], float], retry_seconds: float) -> None:
        """`job` returns the seconds until it is due again. Any error but a HostError is a bug, and is raised."""
        if self._future and self._future.done():
            finished, self._future = self._future, None
            try:
                wait, self.fault = finished.result(), ""
            except HostError as error:
                wait, self.fault = retry_seconds, str(error)
            self._due_at = min(self._due_at, at - 1 + wait)  # it ended up to a tick ago
        if not self._future and at >= self._due_at:
            self._due_at = math.inf
            self._future = self._worker.submit(job)


class Chores:
    def __init__(self, wake: Callable[[], None]) -> None:
        self.units, self.client, self.rivals, self.prices = Chore(), Chore(), Chore(), Chore()
        self._feed: Feed | None = None
        self._wake = wake
        self._nvml = Nvml()
        self._nvml_is_open = False
        self._visited_for: object = None

    def tick(self, reconciler: Reconciler, situation: Situation | None, gpus: GpuReading, at: float) -> None:
        """`gpus` is the watchdog's reading, which it takes only while the workload runs."""
        self.units.tick(at, lambda: _reset(reconciler), _RESET_SECONDS)
        if feed := reconciler.source.current().feed:
            if feed != self._feed:
                self.prices.hurry()
            self.prices.tick(at, lambda: min(reconciler.source.fetch_prices(), _PRICE_SECONDS), _PRICE_SECONDS)
        self._feed = feed
        if not situation:
            return
        if rivals.is_watching(situation) or self._nvml_is_open:
            self.rivals.tick(at, lambda: self._look_around(reconciler, situation, gpus), _RIVAL_SECONDS)
        if not situation.running or not situation.config.client_url:
            self.client.fault = ""
            return
        sighting, memory = situation.observation.sighting, situation.memory
        occasion = (sighting.run_id, situation.config, situation.decision.until, memory.ordered_at, memory.errand)
        if occasion != self._visited_for:
            self._visited_for = occasion
            self.client.hurry()
        is_starting = reconciler.clock() - sighting.started_at < CLIENT_START_SECONDS
        pause = _EAGER_SECONDS if is_starting or memory.drain or memory.swap else _VISIT_SECONDS
        self.client.tick(at, lambda: self._visit(reconciler, pause), pause)
        if is_starting:
            self.client.fault = ""

    def _visit(self, reconciler: Reconciler, pause: float) -> float:
        from fah_lifecycle.control.tender import visit  # a host with no client never loads the WebSocket library

        look_at = visit(reconciler).look_at
        self._wake()
        return pause if look_at is None else min(pause, max(look_at - reconciler.clock(), 1))

    def _look_around(self, reconciler: Reconciler, situation: Situation, gpus: GpuReading) -> float:
        is_watching = rivals.is_watching(situation)
        self._nvml_is_open = is_watching and not situation.running and situation.config.give_way.gpu
        if not self._nvml_is_open:
            self._nvml.close()
        read_gpus = self._nvml.read if self._nvml_is_open else lambda: gpus
        if is_watching and (why := rivals.spot_rival(situation, read_gpus)):
            reconciler.look(lambda memory, now: give_way(memory, situation.config.give_way, why, now))
            self._wake()
        return min(_RIVAL_SECONDS, situation.config.give_way.quiet / 2)


def _reset(reconciler: Reconciler) -> float:
    reset_oneshots(reconciler)
    return _RESET_SECONDS
