"""Time-of-use tariffs: which period an instant falls in, and what a kWh then costs."""

from collections.abc import Iterator
from datetime import date, tzinfo
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from fah_lifecycle.schedule.spans import DAY, Span
from fah_lifecycle.schedule.wallclock import stretches
from fah_lifecycle.schedule.windows import Window


class Rate(NamedTuple):
    span: Span
    period: str
    price: float | None  # per kWh; None where none is known
    cheapest: bool  # no period of this season costs less


class Season(Struct, frozen=True, dict=True):
    name: str
    first: tuple[int, int]  # (month, day), both included; may wrap the new year
    last: tuple[int, int]
    periods: dict[str, tuple[Window, ...]]  # the first that covers a time wins
    otherwise: str  # the period of every other hour

    def covers(self, day: date) -> bool:
        today = (day.month, day.day)
        if self.first <= self.last:
            return self.first <= today <= self.last
        return today >= self.first or today <= self.last

    def names(self) -> list[str]:
        return list(dict.fromkeys([self.otherwise, *self.periods]))

    @cached_property
    def week(self) -> list[list[tuple[int, int, str]]]:
        """(start second, end second, period) for the whole of each weekday."""
        return [self._day_table(weekday) for weekday in range(7)]

    def _day_table(self, weekday: int) -> list[tuple[int, int, str]]:
        parts = [
            (start, end, name)
            for name, windows in self.periods.items()
            for window in windows
            for start, end in window.seconds_on(weekday)
        ]
        cuts = sorted({0, DAY, *(cut for start, end, _ in parts for cut in (start, end))})
        return [
            (start, end, next((name for low, high, name in parts if low <= start < high), self.otherwise))
            for start, end in pairwise(cuts)
        ]


class PriceList(Struct, frozen=True):
    effective: date
    source: str
    per_kwh: dict[str, dict[str, float]]  # season -> period -> price


class Tariff(Struct, frozen=True):
    name: str
    title: str
    timezone: str
    currency: str
    seasons: tuple[Season, ...]
    prices: tuple[PriceList, ...]  # oldest first

    def period_names(self) -> list[str]:
        return list(dict.fromkeys(name for season in self.seasons for name in season.names()))

    def prices_on(self, day: date) -> PriceList | None:
        return next((prices for prices in reversed(self.prices) if prices.effective <= day), None)

    def rates(self, span: Span, zone: tzinfo) -> Iterator[Rate]:
        """Covers the span, in order. Neighbours may be alike: each ends at midnight at the latest."""
        for stretch in stretches(span, zone):
            season = next(season for season in self.seasons if season.covers(stretch.day))
            known = self.prices_on(stretch.day)
            # Before the first price list the prices are unknown, but their order still picks the period.
            prices = (known or self.prices[0]).per_kwh[season.name]
            lowest = min(prices.values())
            for start, end, period in season.week[stretch.day.weekday()]:
                part = stretch.between(start, end)
                if part.start < part.end:
                    yield Rate(part, period, prices[period] if known else None, prices[period] == lowest)
