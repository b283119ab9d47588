"""How soon folding leaves a production job's resources and comes back, beside the wiki's recipe."""

import re
import sys
import time
from datetime import datetime
from pathlib import Path

from tests.bench.measure import Results, ThisHost
from tests.system.pool import CONFIG_DIR, Pool
from tests.waiting import eventually

ROUNDS = 5
# Only the settings that decide the recipe's timing, laid over our static slots.
RECIPE = "POLLING_INTERVAL = 2\nSLOT_TYPE_2_WANT_VACATE = false\nSLOT_TYPE_2_FetchWorkDelay = 120\n"
# It notes the time all along, since a hard kill gives no notice.
CLIENT = """#!/bin/bash
echo $EPOCHREALTIME >>/srv/jobs/starts
trap 'echo $EPOCHREALTIME >>/srv/jobs/alive; exit' TERM
exec 9<> <(:)
while :; do echo $EPOCHREALTIME >>/srv/jobs/alive; read -t 0.02 -u 9; done
"""
host, results = ThisHost(), Results()
pool = Pool(host, "STARTD_DEBUG = D_SUB_SECOND\n")
host.write("/srv/client", CLIENT)
host.open_window()
host.sh("chmod +x /srv/client; fah condor backfill-setup")
names = (f"job{number}" for number in range(1000))


def times(name):
    return [float(word) for word in host.run(f"cat /srv/jobs/{name}").stdout.split()]


def claimed_at():
    stamp = re.findall(
        r"(?m)^(\S+ \S+) slot1_\d+: Changing state: \w+ -> Claimed", Path("/var/log/condor/StartLog").read_text()
    )
    return datetime.strptime(stamp[-1], "%m/%d/%y %H:%M:%S.%f").astimezone().timestamp()


def one_round(number, is_patient):
    time.sleep(2 + number * 0.37)  # a claim can come at any point between two polls
    count, name = len(times("starts")), next(names)
    pool.run(name, "request_cpus = 2")
    time.sleep(6)
    left = max(times("alive")) - claimed_at()
    ended = pool.finish(name)["end"][0]
    if not is_patient and number:  # one wait of two minutes is enough
        restart()
        return left, 0
    return left, eventually(lambda: times("starts")[count:], 200, 0.5)[0] - ended


def restart():
    host.sh("systemctl stop condor; rm -f /srv/jobs/starts")
    pool.start()
    eventually(lambda: times("starts"), 200)


def slots(style, more=""):
    config = host.sh(f"fah condor backfill-config --style {style} --cpus 2 --client v7 --executable /srv/client")
    host.write(f"{CONFIG_DIR}/60-fah.config", f"{config}\n{more}")
    restart()
    return [max(column) for column in zip(*(one_round(n, not more) for n in range(ROUNDS)), strict=True)]


recipe_left, recipe_back = slots("static", RECIPE)
for style in ("static", "partitionable"):
    left, back = slots(style)
    results.ratio(f"{style} slots: claim to SIGTERM, against the recipe's kill", left, recipe_left, 1)
    results.check(f"{style} slots: resuming", back, 15, " s", f"the recipe: {recipe_back:.0f} s")

host.sh(f"rm {CONFIG_DIR}/60-fah.config; systemctl stop condor")
pool.start()
host.open_window(more="condor: {mode: backfill, quiet: 0}")
host.sh("fah install")


def container_round(number):
    eventually(host.running)
    time.sleep(2 + number * 0.37)
    pool.run(name := next(names))
    time.sleep(3)
    kills = host.sh(f"docker events --since {claimed_at()} --until 0s -f event=kill --format '{{{{.TimeNano}}}}'")
    pool.finish(name)
    return int(kills.split()[0]) / 1e9 - claimed_at()


results.check("the container: claim to stop signal", max(map(container_round, range(ROUNDS))), 2, " s")
sys.exit(results.missed)
