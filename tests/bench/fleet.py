"""A year's report, and the dashboard of 200 hosts."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import msgspec

from fah_lifecycle.config.load import parse_config
from fah_lifecycle.demo.fleet import FLEET, Simulated
from tests.bench.measure import Results, medians
from tests.books import busy_year
from tests.stand_ins.feed import FeedServer
from tests.system.browser import open_tab

results = Results()
config = Path("/tmp/year.yaml")
config.write_text("tariff: pge-ev2-a\nstate_dir: year\n")
schedule = parse_config(config.read_text(), config, time.time()).schedule
ledger = busy_year(Path("/tmp/year"), schedule, time.time() // 86400 * 86400 - 365 * 86400)
results.check("a year's ledger for 8 GPUs", ledger.path.stat().st_size / 1e6, 20, " MB")
reports = [f"fah report --days 366 --config {config} {options}" for options in ("", "--by month --json", "--csv")]
results.check("a year's report, the slowest form", max(medians(reports, 5)), 1, " s")

# Each stand-in has a port of its own. Of the dead, half refuse and half never answer.
samples = [msgspec.json.encode(Simulated(profile, Path("/tmp")).snapshot()).decode() for profile in FLEET]
hosts = {}
for number in range(195):
    peer = FeedServer(poll_seconds=60)
    peer.replies = [samples[number % 5] if number < 190 else "stall"]
    hosts[f"host-{number}"] = peer.url
hosts |= {f"host-{number}": f"http://127.0.0.1:{number - 194}" for number in range(195, 200)}
Path("/tmp/fleet.json").write_text(json.dumps(hosts))

times = []
with open_tab() as tab:
    for _ in range(5):
        # A new server each time, so that it has no answer in store.
        with subprocess.Popen(
            ["fah", "serve", "--inventory", "/tmp/fleet.json", "--listen", "0"], stdout=subprocess.PIPE
        ) as server:
            url = server.stdout.readline().split()[1].decode()
            began = time.perf_counter()
            tab.load(url)
            times.append(time.perf_counter() - began)
            shown = tab.evaluate("[...document.querySelectorAll('article')].map(card => !card.querySelector('.facts'))")
            server.terminate()
        assert (len(shown), sum(shown)) == (200, 10), f"{sum(shown)} cards have no data"
results.check("the dashboard of 200 hosts, painted", statistics.median(times), 3, " s", f"at worst {max(times):.2f} s")
sys.exit(results.missed)
