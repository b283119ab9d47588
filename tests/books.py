"""A ledger filled by the real metering, for tests and benchmarks."""

import random

from fah_lifecycle.host.ledger import Ledger
from fah_lifecycle.policy.client.results import unit_events
from fah_lifecycle.policy.client.state import Unit
from fah_lifecycle.policy.memory import Event
from fah_lifecycle.policy.metering import Use, by_quarter
from fah_lifecycle.schedule.spans import DAY, HOUR, Span, total


def book(ledger, schedule, runs, watts=1000, events=(), currency="USD"):
    uses = [Use(run, total([run]) * watts) for run in runs if watts]
    ledger.book(runs[0].start, events, currency, lambda _: (by_quarter(schedule, runs, uses), runs[-1].end))


def busy_year(state_dir, schedule, start):
    """Eight GPUs that never rest, each finishing a unit every hour, and ten other events a day."""
    ledger, dice = Ledger(state_dir), random.Random(1)
    for day in (Span(start + n * DAY, start + (n + 1) * DAY) for n in range(365)):
        terms = {"project": 18247, "credit": 1e5, "timeout": 2 * DAY, "deadline": 3 * DAY, "result": "credited"}
        units = [
            Unit(dice.randbytes(20).hex(), gpus=(f"gpu:{gpu:02}:00:00",), assigned_at=at - HOUR, ended_at=at, **terms)
            for gpu in range(8)
            for at in range(int(day.start) + gpu * 400, int(day.end), HOUR)
        ]
        others = [Event(day.start + dice.uniform(0, DAY), "stop", "outside the window, " * 3) for _ in range(10)]
        book(ledger, schedule, [day], dice.uniform(2000, 2500), [*unit_events(units), *others])
    return ledger
