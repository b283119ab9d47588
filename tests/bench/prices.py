"""Choosing and costing quarter-hour prices: the whole of `fah cost`, from reading the file on."""

import json
import random
import sys
import time
from pathlib import Path

from tests.bench.measure import Results, medians

FIRST = 1767222000  # 2026-01-01 in Vienna
results = Results()
for kind in ("awattar", "csv"):
    commands = []
    for days in (365, 3650):
        dice = random.Random(1)
        rows = [(FIRST + 900 * n, round(dice.uniform(-20, 300), 2)) for n in range(96 * days)]
        if kind == "csv":
            text = "start (UTC);EUR/MWh\n" + "".join(
                time.strftime("%d.%m.%Y %H:%M;", time.gmtime(start)) + f"{price}\n".replace(".", ",")
                for start, price in rows
            )
        else:
            keys = ("start_timestamp", "end_timestamp", "marketprice", "unit")
            slots = ((start * 1000, (start + 900) * 1000, price, "Eur/MWh") for start, price in rows)
            text = json.dumps({"data": [dict(zip(keys, slot, strict=True)) for slot in slots]})
        Path(f"/tmp/{days}").write_text(text)
        Path(f"/tmp/{days}.yaml").write_text(
            f"timezone: Europe/Vienna\ntariff: {{feed: {kind}, file: /tmp/{days}}}\nschedule: {{cheapest_hours: 6}}"
        )
        commands.append(f"fah cost --from 2026-01-01 --days {days} --config /tmp/{days}.yaml")
    year, decade = medians(commands, 3)
    results.check(f"a year of {kind}", year, 1, " s")
    results.ratio("ten years against one", decade, year, 12)
sys.exit(results.missed)
