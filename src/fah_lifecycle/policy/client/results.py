"""Finished units, as events."""

from collections.abc import Iterable, Iterator

from fah_lifecycle.policy.client.finishing import bonus
from fah_lifecycle.policy.client.state import Unit
from fah_lifecycle.policy.memory import Event

_HARMLESS = ("aborted", "retries")  # a request for work that came to nothing


def unit_events(finished: Iterable[Unit]) -> Iterator[Event]:
    for unit in finished:
        if unit.ended_at is None or (unit.result in _HARMLESS and not unit.assigned_at and not unit.earlier_seconds):
            continue
        what = f"unit {unit.id[:8]}{f' of project {unit.project}' if unit.project else ''} on {unit.slot}"
        if unit.result == "credited":
            yield Event(unit.ended_at, "unit", f"{what} was credited", points=_points(unit, unit.ended_at))
        elif unit.result != "aborted":
            yield Event(unit.ended_at, "lost_unit", f"{what} was lost: {unit.result or 'no reason given'}")


def _points(unit: Unit, ended_at: float) -> int | None:
    if unit.credit is None or not unit.assigned_at or not unit.timeout or not unit.deadline:
        return None
    return round(unit.credit * max(bonus(max(ended_at - unit.assigned_at, 1), unit.timeout, unit.deadline), 1))
