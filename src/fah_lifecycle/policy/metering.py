"""Turns GPU readings into energy, and runs and energy into priced quarter hours."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fah_lifecycle.policy.memory import Memory
from fah_lifecycle.policy.sample import Gpu, GpuReading
from fah_lifecycle.schedule.plan import Schedule
from fah_lifecycle.schedule.spans import DAY, HOUR, Span, intersect, merge, total
from fah_lifecycle.schedule.wallclock import local_day_at

QUARTER = 900
JOULES_PER_KWH = 1000 * HOUR
_LONGEST_GAP_SECONDS = 60  # between two readings; they come every 5 s
_MOST_WATTS = 3000  # of one card. A counter that says more has been reset.
_LONGEST_RUN = 31 * DAY  # that is booked at once, in case the clock has leapt


class Use(NamedTuple):
    span: Span
    joules: float


def use_between(first: GpuReading, second: GpuReading, ended_at: float, base_watts: float) -> Use | None:
    """Time between readings that cannot be trusted yields nothing, and so stays unknown."""
    seconds = second.taken_at - first.taken_at
    if not 0 < seconds <= _LONGEST_GAP_SECONDS or first.problem or second.problem or not (second.gpus or base_watts):
        return None
    earlier = {gpu.uuid: gpu for gpu in first.gpus}
    joules = base_watts * seconds
    for gpu in (gpu for gpu in second.gpus if not gpu.lost):
        if (used := _used(earlier.get(gpu.uuid), gpu, seconds)) is None:
            return None
        joules += used
    return Use(Span(ended_at - seconds, ended_at), joules)


def _used(before: Gpu | None, after: Gpu, seconds: float) -> float | None:
    if not before:
        return None
    counted = after.energy_joules - before.energy_joules if before.energy_joules and after.energy_joules else 0
    if 0 < counted <= _MOST_WATTS * seconds:
        return counted
    if before.power_watts is None or after.power_watts is None:
        return None
    return (before.power_watts + after.power_watts) / 2 * seconds


@dataclass
class Tally:
    """A row of the ledger, or the sum of several. These are its columns: add, and never rename."""

    run_seconds: float = 0
    dear_seconds: float = 0
    metered_seconds: float = 0
    kwh: float = 0
    priced_kwh: float = 0
    cost: float = 0  # of priced_kwh
    average_cost: float = 0  # the same at the day's average price


def unbooked_runs(memory: Memory, booked_until: float, now: float, *, is_running: bool) -> list[Span]:
    """A run that a power cut ended counts as far as it had been booked."""
    runs = [Span(event.ran_since, event.at) for event in memory.events if event.ran_since is not None]
    if memory.seen and is_running:
        runs.append(Span(memory.seen.started_at, now))
    return intersect(merge(runs), merge([Span(max(booked_until, now - _LONGEST_RUN), now)]))


def by_quarter(schedule: Schedule, runs: list[Span], uses: Iterable[Use]) -> dict[int, Tally]:
    tallies: dict[int, Tally] = defaultdict(Tally)
    for run in runs:
        dear = schedule.dear(run)
        for start, part in _quarters(run):
            tallies[start].run_seconds += total([part])
            tallies[start].dear_seconds += total(intersect(dear, [part]))
    day, average = Span(0, 0), None
    for span, joules in uses:
        for rate in schedule.rates(span):
            if not day.start <= rate.span.start < day.end:
                day = local_day_at(rate.span.start, schedule.zone)
                average = _average_price(schedule, day)
            for start, part in _quarters(rate.span):
                tally, kwh = tallies[start], joules / JOULES_PER_KWH * total([part]) / total([span])
                tally.metered_seconds += total([part])
                tally.kwh += kwh
                if rate.price is not None and average is not None:
                    tally.priced_kwh += kwh
                    tally.cost += kwh * rate.price
                    tally.average_cost += kwh * average
    return tallies


def _quarters(span: Span) -> Iterator[tuple[int, Span]]:
    start = int(span.start // QUARTER) * QUARTER
    while start < span.end:
        yield start, Span(max(start, span.start), min(start + QUARTER, span.end))
        start += QUARTER


def _average_price(schedule: Schedule, day: Span) -> float | None:
    known = [(total([rate.span]), rate.price) for rate in schedule.rates(day) if rate.price is not None]
    return sum(seconds * price for seconds, price in known) / sum(seconds for seconds, _ in known) if known else None
