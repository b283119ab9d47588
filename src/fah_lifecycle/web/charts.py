"""The geometry of a card's two charts. Both are drawn in a box of WIDTH by HEIGHT."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, tzinfo
from typing import NamedTuple

from fah_lifecycle.report.books import Row
from fah_lifecycle.report.snapshot import DAYS, Snapshot
from fah_lifecycle.schedule.wallclock import exact_zone

WIDTH, HEIGHT = 320, 48
_MOST_STEPS = 320  # a long day of five-minute prices


class Prices(NamedTuple):
    line: str  # an SVG path, broken where there is no price
    runs: list[tuple[float, float]]  # x, width
    ran: list[tuple[float, float]]
    now: float
    hours: list[tuple[float, str]]
    low: float | None
    high: float | None


class Bar(NamedTuple):
    x: float
    y: float
    height: float
    is_partial: bool
    row: Row


def zone_of(now: Snapshot) -> tzinfo:
    return exact_zone(now.timezone or "") or datetime.fromisoformat(now.time).tzinfo or UTC


def _y(value: float, values: Sequence[float]) -> float:
    """Zero is always in the picture."""
    low, high = min(0, *values), max(0, *values)
    return round(HEIGHT - (value - low) / (high - low or 1) * (HEIGHT - 4), 1)


def prices(now: Snapshot) -> Prices:
    assert now.today
    start, end = datetime.fromisoformat(now.today.start), datetime.fromisoformat(now.today.end)

    def x(when: str | datetime) -> float:
        instant = (datetime.fromisoformat(when) if isinstance(when, str) else when).timestamp()
        return round(min(max((instant - start.timestamp()) / (end.timestamp() - start.timestamp()), 0), 1) * WIDTH, 1)

    steps = now.today.prices[:_MOST_STEPS]
    known = [step.price for step in steps if step.price is not None]
    line, is_joined = "", False
    for step in steps:
        if step.price is not None:
            y = _y(step.price, known)
            line += f"V{y}H{x(step.end)}" if is_joined else f"M{x(step.start)} {y}H{x(step.end)}"
        is_joined = step.price is not None
    runs, ran = (
        [(x(run.start), max(round(x(run.end or end) - x(run.start), 1), 1)) for run in each[:_MOST_STEPS]]
        for each in (now.today.runs, now.today.ran)
    )
    hours = [(x(datetime.combine(start.date(), time(hour), zone_of(now))), f"{hour:02}:00") for hour in (6, 12, 18)]
    return Prices(line, runs, ran, x(now.time), hours, min(known, default=None), max(known, default=None))


def costs(days: Sequence[Row]) -> list[Bar]:
    """A day whose cost is unknown is a stub, and one that is known in part is marked too."""
    values = [row.cost or 0 for row in days[-DAYS:]]
    bars = []
    for index, row in enumerate(days[-DAYS:]):
        if row.hours or row.cost:
            top, bottom = sorted((_y(row.cost or 0, values), _y(0, values)))
            height = max(round(bottom - top, 1), 4 if row.cost is None else 1)
            bars.append(Bar(round(index * WIDTH / DAYS + 1, 1), round(bottom - height, 1), height, row.is_partial, row))
    return bars
