"""A schedule's edges as systemd OnCalendar= expressions.

A timer only means "look now", so an expression may fire more often than its edge comes, but never less.
"""

from collections import defaultdict
from datetime import UTC, datetime

from msgspec.structs import replace

from fah_lifecycle.schedule.plan import HORIZON, Schedule
from fah_lifecycle.schedule.spans import Span
from fah_lifecycle.schedule.tariff import Tariff
from fah_lifecycle.schedule.wallclock import offset_at
from fah_lifecycle.schedule.windows import EVERY_DAY, WEEKDAYS

# For moving edges. Each firing then waits for any edge that comes before the next one.
_ROUND = "*:0/5"
ROUND_SECONDS = 300


def on_calendar(schedule: Schedule, now: float) -> tuple[list[str], list[str]]:
    """Expressions that cover every opening, and every closing."""
    if schedule.has_moving_edges:
        return [_ROUND], [_ROUND]
    span = Span(now // 1, now // 1 + HORIZON)
    # A blackout adds edges at midnight only. Leaving it out keeps the timers the same once its date has passed.
    runs = replace(schedule, blackout=()).runs(span)
    return (
        _expressions([run.start for run in runs if run.start > span.start], schedule),
        _expressions([run.end for run in runs if run.end < span.end], schedule),
    )


def _expressions(edges: list[float], schedule: Schedule) -> list[str]:
    zone = schedule.zone
    has_holidays = isinstance(schedule.tariff, Tariff) and schedule.tariff.holidays.days
    weekdays_by_time: dict[str, set[int]] = defaultdict(set, {"00:00:00": set(EVERY_DAY)} if schedule.blackout else {})
    at_clock_changes = set()
    for edge in edges:
        local = datetime.fromtimestamp(edge, zone)
        if local.fold or offset_at(edge - 1, zone) != offset_at(edge, zone):
            # systemd skips a local time that spring leaves out, and fires once for one that autumn repeats.
            utc = datetime.fromtimestamp(edge, UTC)
            at_clock_changes.add(f"{WEEKDAYS[utc.weekday()]} *-{utc:%m}-* {utc:%H:%M:%S} UTC")
        else:
            weekdays_by_time[f"{local:%H:%M:%S}"].update(EVERY_DAY if has_holidays else [local.weekday()])
    zone_name = getattr(zone, "key", None) or ""  # a zone without a name is the host's own
    regular = [
        f"{_days(weekdays)} *-*-* {time} {zone_name}".strip() for time, weekdays in sorted(weekdays_by_time.items())
    ]
    return regular + sorted(at_clock_changes)


def _days(weekdays: set[int]) -> str:
    return "" if len(weekdays) == 7 else ",".join(WEEKDAYS[day] for day in sorted(weekdays))
