"""When to fold: a tariff's cheap periods, less the margins, narrowed and widened by windows."""

from collections import deque
from datetime import tzinfo
from functools import cached_property
from typing import Literal

from msgspec import Struct

from fah_lifecycle.schedule.spans import DAY, Span, intersect, merge, shrink
from fah_lifecycle.schedule.tariff import Rate, Tariff
from fah_lifecycle.schedule.windows import Window, window_spans

# Seasons and weekdays both repeat within this, so an edge that is not found by then never comes.
HORIZON = 380 * DAY


class Schedule(Struct, frozen=True, dict=True):
    zone: tzinfo
    tariff: Tariff | None = None
    periods: frozenset[str] | Literal["all", "cheapest"] = "cheapest"
    max_price: float | None = None
    windows: tuple[Window, ...] = ()
    also: tuple[Window, ...] = ()
    start_delay: float = 60
    stop_lead: float = 120

    def runs(self, span: Span) -> list[Span]:
        """The time to fold, merged and clipped to the span."""
        if self.tariff:
            # Look past both ends, so that no margin is taken off an edge that is only the span's.
            wider = Span(span.start - self.start_delay, span.end + self.stop_lead)
            cheap = merge(rate.span for rate in self.tariff.rates(wider, self.zone) if self._accepts(rate))
            runs = shrink(cheap, self.start_delay, self.stop_lead)
        else:
            runs = [span] if self.windows else []
        if self.windows:
            runs = intersect(runs, window_spans(self.windows, span, self.zone))
        if self.also:
            runs = merge([*runs, *window_spans(self.also, span, self.zone)])
        return runs

    def _accepts(self, rate: Rate) -> bool:
        if self.max_price is not None and (rate.price is None or rate.price > self.max_price):
            return False
        if isinstance(self.periods, frozenset):
            return rate.period in self.periods
        return self.periods == "all" or rate.cheapest

    def state_at(self, now: float) -> tuple[bool, float | None]:
        """Whether the window is open, and when that next changes (None: never)."""
        for asked_at, (is_open, edge) in tuple(self._answers):
            if asked_at <= now < (asked_at + DAY if edge is None else edge):
                return is_open, edge
        self._answers.appendleft((now, answer := self._find_edge(now)))
        return answer

    @cached_property
    def _answers(self) -> deque[tuple[float, tuple[bool, float | None]]]:
        return deque(maxlen=8)

    def _find_edge(self, now: float) -> tuple[bool, float | None]:
        origin = now // 1  # edges are whole seconds; so is the arithmetic then
        for reach in (2 * DAY, 9 * DAY, HORIZON):
            runs = self.runs(Span(origin, origin + reach))
            is_open = bool(runs) and runs[0].start <= now
            if runs and not is_open:
                return False, runs[0].start
            if runs and runs[0].end < origin + reach:
                return True, runs[0].end
        return is_open, None

    def next_opening(self, after: float) -> float | None:
        """The start of the first window that opens later than `after`."""
        is_open, edge = self.state_at(after)
        return self.state_at(edge)[1] if is_open and edge is not None else edge

    def rate_at(self, instant: float) -> Rate | None:
        return next(self.tariff.rates(Span(instant, instant + 1), self.zone)) if self.tariff else None
