"""Sets of instants, as sorted lists of half-open spans that neither touch nor overlap."""

import math
from collections.abc import Iterable
from typing import NamedTuple

MINUTE = 60
HOUR = 3600
DAY = 86400


class Span(NamedTuple):
    start: float
    end: float


def merge(spans: Iterable[Span]) -> list[Span]:
    """Any spans as a set; empty ones are dropped."""
    merged: list[Span] = []
    for span in sorted(spans):
        if span.end <= span.start:
            continue
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def intersect(left: list[Span], right: list[Span]) -> list[Span]:
    common = []
    i = j = 0
    while i < len(left) and j < len(right):
        start, end = max(left[i].start, right[j].start), min(left[i].end, right[j].end)
        if start < end:
            common.append(Span(start, end))
        if left[i].end < right[j].end:
            i += 1
        else:
            j += 1
    return common


def shrink(spans: list[Span], head: float, tail: float) -> list[Span]:
    return [Span(start + head, end - tail) for start, end in spans if start + head < end - tail]


def subtract(spans: list[Span], removed: list[Span]) -> list[Span]:
    edges = [-math.inf, *(edge for span in removed for edge in span), math.inf]
    return intersect(spans, list(map(Span, edges[::2], edges[1::2])))


def total(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)
