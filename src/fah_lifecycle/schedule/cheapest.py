"""`cheapest_hours`: the cheapest part of one day. Of two that cost the same the earlier wins, as it is the surer."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise

from msgspec import Struct

from fah_lifecycle.schedule.series import Slot
from fah_lifecycle.schedule.spans import Span, intersect, merge


class CheapestHours(Struct, frozen=True):
    seconds: float
    block: bool = False
    by: int = 0  # the time of day at which one day ends and the next begins


def choose(slots: list[Slot], seconds: float, min_run: float = 0, min_gap: float = 0) -> list[Span]:
    """At most `seconds` of the slots, which are in order."""
    if min_run or min_gap:
        return _in_long_runs(slots, seconds, min_run, min_gap)
    chosen = []
    for start, end, _ in sorted(slots, key=lambda slot: slot[2]):
        if seconds <= 0:
            break
        chosen.append(Span(start, min(end, start + seconds)))
        seconds -= end - start
    return merge(chosen)


def choose_block(slots: list[Slot], seconds: float) -> list[Span]:
    """Where no stretch is long enough, the longest that there is."""
    day = _Day(slots)
    return day.blocks(min(seconds, max((end - start for start, end in day.stretches), default=0)))[:1]


class _Day:
    def __init__(self, slots: list[Slot]) -> None:
        self.slots = slots
        self.stretches = merge(Span(start, end) for start, end, _ in slots)
        self._starts = [start for start, _, _ in slots]
        self._before = [0, *accumulate((end - start) * price for start, end, price in slots)]

    def _cost_until(self, instant: float) -> float:
        index = bisect_right(self._starts, instant) - 1
        return self._before[index] + (instant - self._starts[index]) * self.slots[index][2]

    def rank(self, span: Span) -> tuple[float, float]:
        mean = (self._cost_until(span.end) - self._cost_until(span.start)) / (span.end - span.start)
        return round(mean, 9), span.start

    def has(self, span: Span) -> bool:
        return span.start < span.end and any(start <= span.start and span.end <= end for start, end in self.stretches)

    def blocks(self, seconds: float) -> list[Span]:
        """Cheapest first. The cheapest of any length begins or ends with a slot."""
        starts = {at for start, end, _ in self.slots for at in (start, end - seconds)}
        return sorted(filter(self.has, (Span(start, start + seconds) for start in starts)), key=self.rank)

    def extensions(self, runs: list[Span], most: float) -> Iterator[Span]:
        """The slot on either side of each run, and each whole gap."""
        for start, end in runs:
            yield Span(max(self._starts[bisect_left(self._starts, start) - 1], start - most), start)
            yield Span(end, min(self.slots[bisect_right(self._starts, end) - 1][1], end + most))
        yield from (Span(a.end, b.start) for a, b in pairwise(runs) if b.start - a.end <= most)


def _in_long_runs(slots: list[Slot], seconds: float, min_run: float, min_gap: float) -> list[Span]:
    """Greedy: each step takes the cheapest of a new run, a slot beside a run, and the gap between two."""
    day = _Day(slots)
    shortest = max(min_run, min([seconds, *(end - start for start, end, _ in slots)]))
    blocks = day.blocks(shortest)[::-1]
    runs: list[Span] = []

    def fits(piece: Span) -> bool:
        gaps = (max(start - piece.end, piece.start - end) for start, end in runs)
        return all(gap == 0 or gap >= min_gap for gap in gaps) and not intersect(runs, [piece])

    while seconds > 0:
        while blocks and (seconds < shortest or not fits(blocks[-1])):
            blocks.pop()
        pieces = blocks[-1:] + [piece for piece in day.extensions(runs, seconds) if day.has(piece) and fits(piece)]
        if not pieces:
            break
        best = min(pieces, key=lambda piece: (day.rank(piece)[0], piece in blocks[-1:]))  # on a tie, no new run
        runs = merge([*runs, best])
        seconds -= best.end - best.start
    return runs
