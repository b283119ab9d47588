"""The daemon's memory over a month, with a clock that gains two minutes after every reconcile."""

import logging
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from fah_lifecycle.control import daemon
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.host import procs
from tests.bench.measure import Results, ThisHost
from tests.system.hosts import CONFIG

STEP = 120
DAY = 86400

host = ThisHost()
host.use_python_client()
host.plan_cores(*[{}] * 8)
host.add_gpus(*["ok"] * 8)
# A core's start-up would pass for hours of growth on this clock, so the watchdog judges but does not act.
host.write(CONFIG, "tariff: pge-ev2-a\nwatchdog: {observe_only: yes, driver_wait: 0}\n")
logging.disable()
gained, peaks, runs = 0, {}, set()


class Hurried(daemon.Daemon):
    def _report(self, situation):
        global gained
        super()._report(situation)
        gained += STEP
        if situation.running:
            runs.add(situation.observation.sighting.run_id)
            rss = sum(member.rss_bytes for member in procs.family(os.getpid())) / 2**20
            peaks[gained // DAY] = max(peaks.get(gained // DAY, 0), rss)
        if gained >= 31 * DAY:
            self.quit()


daemon.time = SimpleNamespace(monotonic=lambda: time.monotonic() + gained, sleep=time.sleep)
Hurried(ConfigSource(Path(CONFIG), time.time), lambda: time.time() + gained).run()
assert len(runs) >= 31
first, last = (max(peaks[day] for day in days) for days in (range(1, 4), range(28, 31)))
results = Results()
print("peak MiB by day:", *(f"{peaks[day]:.1f}" for day in sorted(peaks)))
results.check("RSS gained over a simulated month", last - first, 1, " MiB", f"{first:.1f} to {last:.1f} MiB")
sys.exit(results.missed)
