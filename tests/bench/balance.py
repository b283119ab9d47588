"""The whole of `fah condor balance rebalance`, for 10,000 real accounts on 20 stand-in schedds."""

import json
import os
import sys
from pathlib import Path

from tests.bench.measure import Results, ThisHost, medians

USERS, SCHEDDS = 10_000, 20
host, results = ThisHost(), Results()
with Path("/etc/passwd").open("a") as passwd:
    for number in range(USERS):
        print(f"u{number}:x:{20000 + number}:100::/home/u{number}:/bin/sh", file=passwd)
        (directory := Path(f"/home/u{number}/.condor")).mkdir(parents=True)
        (directory / "user_config").write_text(f"SCHEDD_HOST = s{number % 5}\n")
host.write("/srv/ads", json.dumps([{"Name": f"s{n}", "TotalRunningJobs": 5000} for n in range(SCHEDDS)]))
host.write("/srv/owners", "".join(f"u{number % 1000}\n" for number in range(5000)))
for tool, name in (("condor_status", "ads"), ("condor_q", "owners")):
    host.write(f"/srv/bin/{tool}", f"#!/bin/sh\necho {tool} >>/srv/calls\nexec cat /srv/{name}\n")
    host.sh(f"chmod +x /srv/bin/{tool}")
os.environ["PATH"] = f"/srv/bin:{os.environ['PATH']}"

moves = json.loads(host.sh("fah condor balance rebalance --json"))["moves"]
assert len(moves) == 7500
results.check("queries of schedds", Path("/srv/calls").read_text().count("condor_q"), SCHEDDS, "")
results.check("planning 7,500 moves", *medians(["fah condor balance rebalance"], 5), 2, " s")
sys.exit(results.missed)
