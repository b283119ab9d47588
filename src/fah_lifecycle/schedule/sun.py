"""Windows that follow the sun.

Events are found as crossings of astral's elevation. Its own sunrise() and sunset() raise the same error on a polar
day, on a polar night, and on an ordinary day whose event falls near 00:00 UTC.
"""

import math
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from fah_lifecycle.schedule.spans import DAY, HOUR, Span

Kind = Literal["clock", "rise", "noon", "set"]
HORIZON_DEGREES = -0.833  # the sun's upper edge, with refraction
TWILIGHT_DEGREES = -6.0


class Place(NamedTuple):
    latitude: float
    longitude: float


class Anchor(NamedTuple):
    kind: Kind
    seconds: int = 0  # from midnight on the clock, else from the event
    degrees: float = 0  # the elevation that the sun rises or sets through


class _Event(NamedTuple):
    at: float
    sun: Literal["crosses", "stays up", "stays down"] = "crosses"


class SunWindow(Struct, frozen=True):
    place: Place
    start: Anchor
    end: Anchor
    days: frozenset[int]

    def spans(self, span: Span, zone: tzinfo) -> Iterator[Span]:
        first, last = (datetime.fromtimestamp(instant, zone).toordinal() for instant in span)
        for day in map(date.fromordinal, range(first - 2, last + 2)):
            if day.weekday() in self.days:
                start = self._moment(self.start, day, zone)
                end = self._moment(self.end, day + timedelta(self._ends_next_day()), zone)
                # A window in daylight needs the sun to come up, and one in the dark needs it to go down.
                if (self.start.kind, start.sun) not in (("rise", "stays down"), ("set", "stays up")) and (
                    (self.end.kind, end.sun) not in (("set", "stays down"), ("rise", "stays up"))
                ):
                    yield Span(max(start.at, span.start), min(end.at, span.end))

    def _ends_next_day(self) -> bool:
        """Only if it clearly does, so that "06:30 to sunrise" is empty in summer rather than a day long."""
        is_daytime = (self.start.kind, self.end.kind) == ("rise", "set")
        return not is_daytime and _usual_time(self.start) - _usual_time(self.end) > 5 * HOUR

    def _moment(self, anchor: Anchor, day: date, zone: tzinfo) -> _Event:
        midnight = datetime.combine(day, time(), zone)
        if anchor.kind == "clock":
            return _Event((midnight + timedelta(seconds=anchor.seconds)).timestamp())
        # The solar day whose noon is nearest to the clock's, which also holds beyond the date line.
        number = round((midnight.timestamp() + self.place.longitude / 360 * DAY) / DAY)
        event = _event(self.place, number, anchor.kind, anchor.degrees)
        return _Event(event.at + anchor.seconds) if event.sun == "crosses" else event


def _usual_time(anchor: Anchor) -> float:
    return {"clock": 0, "rise": 6, "noon": 12, "set": 18}[anchor.kind] * HOUR + anchor.seconds


@lru_cache(maxsize=8)
def _noon(place: Place, number: int) -> float:
    from astral import Observer, sun

    mean = (number + 0.5 - place.longitude / 360) * DAY
    found = sun.noon(Observer(*place), datetime.fromtimestamp(mean, UTC).date(), UTC).timestamp()
    return found + round((mean - found) / DAY) * DAY


@lru_cache(maxsize=64)
def _event(place: Place, number: int, kind: Kind, degrees: float) -> _Event:
    """One that does not happen is put at solar midnight or noon, where the next day's window then joins on."""
    from astral import Observer, sun

    noon, observer = _noon(place, number), Observer(*place)
    if kind == "noon":
        return _Event(noon)
    midnight = (noon + _noon(place, number + (1 if kind == "set" else -1))) // 2

    def when(share: float) -> float:
        return noon + (midnight - noon) * math.acos(share) / math.pi

    def above(share: float) -> float:
        elevation = sun.elevation(observer, datetime.fromtimestamp(when(share), UTC), with_refraction=False)
        return math.sin(math.radians(elevation)) - math.sin(math.radians(degrees))

    # The sine of the elevation is all but linear in the cosine of the hour angle, so false position is quick.
    (high, over), (low, under) = (1.0, above(1)), (-1.0, above(-1))
    if under >= 0 or over <= 0:
        return _Event(midnight, "stays up") if under >= 0 else _Event(noon, "stays down")
    found = math.inf
    for _ in range(30):
        share = low + (high - low) * under / (under - over)
        if abs(found - (found := when(share))) < 1:
            break
        if (height := above(share)) > 0:
            high, over = share, height
        else:
            low, under = share, height
    return _Event(round(found))
