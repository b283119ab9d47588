"""Simulated processes on a clock that skips ahead. Each thread is a greenlet, so blocking code runs as it is."""

import heapq
import itertools

from greenlet import getcurrent, greenlet


class Killed(BaseException):
    """Unwinds a dead process. Every further step raises it again, so its `finally` blocks change nothing."""


class Process:
    def __init__(self, pid, name):
        self.pid, self.name, self.is_alive, self.is_done, self.threads = pid, name, True, False, set()
        self.has_unsaved = False


class Kernel:
    def __init__(self, before_advance):
        self.now = 0.0  # monotonic: it stands still while the host sleeps or is off
        self.processes = {}
        self.on_exit = lambda process: None
        self._before_advance = before_advance
        self._queue, self._order, self._pids = [], itertools.count(), itertools.count(100)
        self._hub = getcurrent()

    def after(self, seconds, call):
        heapq.heappush(self._queue, (self.now + seconds, next(self._order), call))

    def run(self, is_over):
        while self._queue and not is_over():
            at, _, call = heapq.heappop(self._queue)
            if at > self.now:
                self._before_advance(at - self.now)
                self.now = at
            call()

    @property
    def me(self):
        return getcurrent().process

    def spawn(self, name, main, *, is_outside=False):
        """One that is outside the host, such as its owner, survives a power cut."""
        process = Process(next(self._pids), name)
        if not is_outside:
            self.processes[process.pid] = process

        def live():
            main()
            process.is_done = True
            self.kill(process)

        self.thread(process, live)
        return process

    def thread(self, process, main):
        def body():
            try:
                if process.is_alive:
                    main()
            except Killed:
                pass
            process.threads.discard(thread)

        thread = greenlet(body, self._hub)
        thread.process, thread.nap = process, 0
        process.threads.add(thread)
        self.wake(thread)
        return thread

    def wake(self, thread, seconds=0):
        """Unless it has woken for another reason by then."""
        nap = thread.nap
        self.after(seconds, lambda: thread.nap == nap and not thread.dead and thread.switch())

    def sleep(self, seconds=None):
        """With no time, until woken."""
        thread = getcurrent()
        if thread.process.is_alive:
            if seconds is not None:
                self.wake(thread, seconds)
            self._hub.switch()
            thread.nap += 1
        if not thread.process.is_alive:
            raise Killed

    def kill(self, process):
        if process.is_alive:
            process.is_alive = False
            for thread in process.threads - {getcurrent()}:
                self.wake(thread)
            if self.processes.pop(process.pid, None):
                self.on_exit(process)
