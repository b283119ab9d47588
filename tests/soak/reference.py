"""The design that we replace: fixed timers, `restart: no` and `pull_policy: always`.

It is given the benefit of every doubt: its units never stick, a perfect watchdog restarts it after a crash or a leak,
its timers are rewritten with each change of plan, and its owner is there on the second to end a forced run or a pause.
"""

from contextlib import suppress

from fah_lifecycle.errors import HostError
from tests.soak.oracle import window_at


class Reference:
    def __init__(self, world):
        self.world, self.docker, self.kernel = world, world.docker, world.kernel
        self._timers_are_on, self._order, self._watched = True, None, None

    @property
    def timers_config(self):
        return self.world.oracle.config

    def _run(self, *calls):
        def main():
            with suppress(HostError):
                for call in calls:
                    call()

        return self.kernel.spawn("script", main)

    def _set(self, should_run):
        return self._run(self.docker.up if should_run else self.docker.down)

    def _follow_the_window(self):
        return self._set(self._timers_are_on and window_at(self.timers_config, self.world.wall())[0])

    def timer(self, is_opening):
        if self._timers_are_on and not self._order:
            self._set(is_opening)

    def _for(self, seconds):
        def end():
            if self._order is order:
                self._order = None
                self._follow_the_window()

        self._order = order = seconds and object()
        if order:
            self.kernel.after(seconds, end)

    def command(self, verb, seconds):
        self._timers_are_on = verb == "start" or (verb == "stop" and self._timers_are_on)
        if verb == "start" and not seconds and self._order and self.docker.pid:
            return self._run()
        self._for(seconds)
        return self._follow_the_window() if verb == "start" and not seconds else self._set(verb == "start")

    def started_by_hand(self):
        self._timers_are_on = True
        self._for(3600)

    def reconfigure(self, rewrites_timers):
        self._follow_the_window()

    def notice(self):
        if (leak := self.docker.leak) and leak != self._watched:
            self._watched = leak
            self.kernel.after(
                leak[1] / 20, lambda: self.docker.leak == leak and self._run(self.docker.down, self.docker.up)
            )

    def notice_end(self, how):
        if how in ("crashed", "out of memory") and "crash loop" not in self.docker.faults:
            self.kernel.after(10, self._follow_the_window)

    def leave(self, to):
        return self._run()

    def boot(self):
        """Nothing: that is `restart: no`."""

    resume = clock_changed = kill_daemon = start_daemon = close = boot
