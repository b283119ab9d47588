"""fah-runaway's loop. It only notices that a reconcile is due; a worker thread does the slow part."""

import fcntl
import logging
import os
import select
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from fah_lifecycle.config.doubts import price_doubts
from fah_lifecycle.control import channel
from fah_lifecycle.control.answers import Answers
from fah_lifecycle.control.chores import Chores
from fah_lifecycle.control.guard import Guard
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.control.store import DAEMON_LOCK
from fah_lifecycle.errors import HostError
from fah_lifecycle.host import files, heap, procs
from fah_lifecycle.host.deadline import Worker, in_background
from fah_lifecycle.host.notify import Notifier
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.report.describe import headline, intention

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
# An edge, an order and the workload's death are all noticed within a tick. Only a start by hand waits for this.
POLL_SECONDS = 10.0
_EXIT_SECONDS = 5
TOLD_OF = ("units", "client", "adverts", "books", "alerts")  # the chores whose faults nothing else logs


class Daemon:
    def __init__(self, source: ConfigSource, clock: Callable[[], float] = time.time, *, dry_run: bool = False) -> None:
        self.latest: Situation | None = None
        self._source = source
        self._clock = clock
        self._dry_run = dry_run
        self._guard = Guard(self.wake, observe_only=dry_run)
        self._reconcile_worker = Worker()
        self._notifier = Notifier()
        self._wake_reader, self._wake_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._quitting = self._reloading = False
        self._reconciling: Future[Situation] | None = None
        self._inputs: object = None
        self._poll_at = self._ping_at = 0.0
        self._ticked = time.monotonic()
        self._said: dict[str, object] = {}

    # These three may be called from a signal handler or another thread.

    def wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._wake_writer, b".")

    def reload(self) -> None:
        self._reloading = True
        self.wake()

    def quit(self) -> None:
        """Leaves the workload as it is."""
        self._quitting = True
        self.wake()

    def run(self) -> None:
        while not self._quitting:
            state_dir = self._source.usable().state_dir
            reconciler = Reconciler(self._source, self._clock, read_only=self._dry_run, polling=True)
            self._chores = Chores(reconciler, self.wake)
            with ExitStack() as stack:
                stack.callback(self._guard.rest)
                if not self._dry_run:
                    self._settle_in(stack, reconciler)
                    stack.callback(self._chores.close)
                self._notifier.send("READY=1")
                while not self._quitting and self._source.current().state_dir == state_dir:
                    if select.select([self._wake_reader], [], [], self._tick(reconciler))[0]:
                        os.read(self._wake_reader, 4096)
        self._notifier.send("STOPPING=1")
        # Whatever is cut short here is picked up by the next reconcile, whoever runs it.
        wait([self._reconciling] if self._reconciling else [], _EXIT_SECONDS)

    def _settle_in(self, stack: ExitStack, reconciler: Reconciler) -> None:
        state_dir = reconciler.store.directory
        answers = Answers(reconciler, self._guard, self._chores, lambda: self._ticked).by_socket()
        try:
            files.make_state_dir(state_dir)
            lock = files.open_shared(state_dir / DAEMON_LOCK, 0o664)
            stack.callback(os.close, lock)
            _lock_out_others(lock, state_dir)
            servers = {channel.listen(state_dir, name): answer for name, answer in answers.items()}
        except PermissionError:
            raise HostError(f"no permission to write to {state_dir}", "Use sudo, or set state_dir.") from None
        except OSError as error:  # a full disk must not keep the schedule from being kept
            log.warning("cannot write to %s (%s), so `fah status` will not find the daemon", state_dir, error.strerror)
            return
        for server, answer in servers.items():
            stack.callback(server.shutdown, socket.SHUT_RDWR)
            in_background(partial(channel.serve, server, answer))

    def _tick(self, reconciler: Reconciler) -> float:
        """Returns how long to sleep."""
        self._ticked = tick = time.monotonic()
        reread, self._reloading = self._reloading, False
        config = self._source.current(reread=reread)
        if reread and not self._source.problem:
            log.info("reloaded %s", self._source.path)
        self._say("config", logging.ERROR, " ".join(self._source.warnings()))
        self._say(
            "prices", logging.WARNING, " ".join(price_doubts(config.schedule, self._clock())) if config.feed else ""
        )
        self._collect(reconciler)
        remedy = self._guard.tick(reconciler, self.latest, tick) if self.latest else None
        if not self._reconciling:
            inputs = (config, reconciler.store.stamp())
            job = None
            if remedy:
                job = self._guard.take_on(remedy, reconciler, tick)
            elif inputs != self._inputs or tick >= self._poll_at or self._has_moved_on(tick):
                job = reconciler.peek if self._dry_run else reconciler.converge
            if job:
                self._inputs, self._poll_at = inputs, tick + POLL_SECONDS
                self._reconciling = self._reconcile_worker.submit(job)
                self._reconciling.add_done_callback(lambda _: self.wake())
                reconciler.due_by = max(reconciler.due_by, tick + POLL_SECONDS)
        if not self._dry_run:
            self._chores.tick(self.latest, self._guard.gpus, tick)
            for name in TOLD_OF:
                self._say(name, logging.WARNING, getattr(self._chores, name).fault)
        # A worker that has outlasted all its deadlines is wedged; silence has systemd restart us.
        if tick >= self._ping_at and (not self._reconciling or tick < reconciler.due_by):
            self._ping_at = tick + self._notifier.ping_seconds
            self._notifier.send("WATCHDOG=1")
        until = self.latest.decision.until if self.latest and not self._reconciling else None
        left = TICK_SECONDS if until is None else until - self._clock()
        if verdict_at := self._guard.next_verdict_at(tick):
            left = min(left, verdict_at - time.monotonic())
        return min(TICK_SECONDS, self._notifier.ping_seconds, max(left, 0.001))

    def _has_moved_on(self, tick: float) -> bool:
        """Whether the last decision's time is up, or its workload has gone."""
        if not self.latest:
            return False
        until, pid = self.latest.decision.until, self.latest.observation.sighting.pid
        if until is not None and self._clock() >= until:
            return True
        # Not back to back: Docker can be slow to admit that a process has gone.
        return pid is not None and tick - self.latest.observation.monotonic > 0.5 and not procs.process(pid)

    def _collect(self, reconciler: Reconciler) -> None:
        """Takes in what the worker has finished. Any error but a HostError is a bug, and ends the daemon."""
        if self._reconciling and self._reconciling.done():
            done, self._reconciling = self._reconciling, None
            try:
                situation = done.result()
            except HostError as fault:
                # Not at once, though recording the failure changed the store.
                self.latest, self._poll_at = None, time.monotonic() + 2 * TICK_SECONDS
                self._inputs = (self._source.current(), reconciler.store.stamp())
                self._say("fault", logging.ERROR, str(fault))
                return
            self._report(situation)
            self._say("store", logging.WARNING, " ".join(reconciler.store.warnings()))
            if self.latest and self.latest.running and not situation.running:
                heap.trim()
            self.latest = situation

    def _report(self, situation: Situation) -> None:
        decision, problem = situation.decision, situation.observation.sighting.problem
        if problem or decision.cause != "retry":
            self._say("fault", logging.ERROR, problem)
        until = None if decision.cause == "giving_way" else decision.until  # that one keeps moving
        gist = (situation.running, decision.run, decision.cause, until)
        if not problem and self._said.get("decision") != gist:
            self._said["decision"] = gist
            log.info("%s", intention(situation) if self._dry_run else headline(situation))
        self._notifier.send(f"STATUS={headline(situation)}")

    def _say(self, topic: str, level: int, text: str) -> None:
        """A lasting fault is logged once."""
        if text and self._said.get(topic) != text:
            log.log(level, "%s", text)
        self._said[topic] = text


def _lock_out_others(lock: int, state_dir: Path) -> None:
    for _ in range(20):  # `fah status` takes it for an instant, to see whether we run
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.025)
    raise HostError(f"fah-runaway is already running for {state_dir}", "See `systemctl status fah-runaway`.")
