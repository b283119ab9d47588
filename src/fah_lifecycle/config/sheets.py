"""Prices in CSV, as a spreadsheet saves it. What can be read two ways is refused, never guessed."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import islice
from typing import NamedTuple, TypeVar

from fah_lifecycle.config import cells, money
from fah_lifecycle.config.model import Feed
from fah_lifecycle.config.slots import Row, by_their_ends, instants
from fah_lifecycle.config.zones import zone_named
from fah_lifecycle.errors import InputError
from fah_lifecycle.words import quoted

T = TypeVar("T")
V = TypeVar("V")
_TITLE_ROWS = 50
_ENDING = r"(?i)ending|\bhe\b"
_ZONE = re.compile(
    r"(?<![A-Za-z])(?:(?i:(utc|gmt)(?: ?([-+])([0-9]{1,2})(?::?([0-9]{2}))?)?|(cet|eet))"
    r"|([ECMP][SDP]T|BST|[CEW]EST|AE[SD]T|NZ[SD]T))(?![A-Za-z])"
)
_NAMES = {
    "end": "end|ending|he|ende|to|until|bis|slut|till|tot|fin",
    "start": "start|starts|startsat|from|begin|beginn|von|ab|fra|van|debut",
    "zone": "timezone|tz|zeitzone",
    "date": "date|day|datum|tag|dato",
    "time": "time|hour|timestamp|datetime|mtu|zeit|uhrzeit|zeitstempel|stunde|tid|tijd|heure|interval|period|slot",
    "price": "price|prices|value|rate|cost|total|marketprice|spot|preis|strompreis|pris|prijs|prix|precio",
    "unit": "unit|einheit",
    "currency": "currency",
}


class _Columns(NamedTuple):
    start: list[int]  # a date and a time may have a column each
    end: list[int]
    price: int
    unit: list[int]
    zone: list[int]
    marks_ends: bool  # `start` holds the time at which each row ends


def _spaced(heading: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:200])


def _role(heading: str) -> str | None:
    words = set(re.findall(r"[^\W\d_]+", _spaced(heading).lower().replace("time zone", "timezone")))
    if money.find_unit(heading):
        return "price"
    return next((role for role in ("price", *_NAMES) if words & set(_NAMES[role].split("|"))), None)


def _columns(heading: list[str], wanted: str | None) -> _Columns | None:
    roles: dict[str | None, list[int]] = {role: [] for role in (*_NAMES, None)}
    for index, cell in enumerate(heading):
        roles["price" if wanted and cell.strip().lower() == wanted.lower() else _role(cell)].append(index)
    times = roles["start"][:2] or roles["time"][:1]
    marks_ends = (
        not times and bool(roles["end"]) and (not roles["date"] or bool(re.search(_ENDING, heading[roles["end"][0]])))
    )
    when = roles["date"][:1] + (roles["end"][:1] if marks_ends else times)
    prices = [index for index in roles["price"] if not wanted or heading[index].strip().lower() == wanted.lower()]
    if not when or not roles["price"]:
        return None
    if len(prices) != 1:
        names = ", ".join(quoted(heading[index]) for index in roles["price"])
        raise InputError(f"the prices could be in any of {names}", "Set `column` to one of them.")
    units = roles["currency"][:1] + roles["unit"][:1]
    return _Columns(when, [] if marks_ends else roles["end"][:2], prices[0], units, roles["zone"][:1], marks_ends)


def _table(text: str, wanted: str | None) -> tuple[_Columns, list[list[str]], list[tuple[int, list[str]]]]:
    """The columns, the rows down to the heading, and those below it with their line numbers."""
    for delimiter in "\t;,":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=delimiter != "\t")
        above: list[list[str]] = []
        for row in islice(reader, _TITLE_ROWS):
            above.append(row)
            if columns := _columns(row, wanted):
                return columns, above, [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    raise InputError("no row names the columns", "Put `start,end,price (EUR/kWh)` or the like above the prices.")


def read_sheet(text: str, feed: Feed, zone: tzinfo) -> tuple[list[Row], money.PriceUnit]:
    try:
        columns, above, body = _table(text.replace("\u00a0", " ").replace("\u202f", " ").rstrip("\x1a"), feed.column)
    except csv.Error as error:
        raise InputError(f"this is not CSV ({error})", "Save it as CSV.") from None
    heading = above[-1]
    body = [(line, row + [""] * (len(heading) - len(row))) for line, row in body]
    body = [(line, row) for line, row in body if cells.looks_like_a_time(row[columns.start[0]])]  # no notes or totals
    for index in columns.start[1:]:
        for (_, row), time in zip(
            body, cells.as_times([row[index] for _, row in body], columns.marks_ends), strict=True
        ):
            row[index] = time
    lines, firsts, lasts, prices, units = [], [], [], [], set()
    for line, row in body:
        if any(row[len(heading) :]):
            cure = "Quote a price that has a decimal comma, or save with semicolons."
            raise InputError(f"line {line} has more cells than the heading", cure)
        first, last = cells.split_range(" ".join([row[index] for index in columns.start]).strip())
        lines.append(line)
        firsts.append(first)
        lasts.append(" ".join([row[index] for index in columns.end]).strip() or last)
        prices.append(row[columns.price])
        units.add(" ".join([row[index] for index in columns.unit]))
    if not lines:
        raise InputError("there are no prices under the heading", "Each row needs a date, a time and a price.")
    unit = _unit(feed, heading[columns.price], units - {""}, above[:-1])
    read_time = cells.time_reader([*firsts, *lasts], feed.date_order)
    starts = _each(read_time, firsts, lines)
    ends = _each(lambda pair: _end(*pair, read_time), list(zip(lasts, starts, strict=True)), lines)
    if feed.timezone:
        zone = zone_named(feed.timezone)
    elif any(not start.tzinfo for start in starts):
        in_column = {row[index] for index in columns.zone for _, row in body}
        zone = _zone({_spaced(heading[index]) for index in columns.start}, in_column, map(" ".join, above[:-1])) or zone
    begins = instants(starts, zone)
    closes = [_after(begin, end, zone) if end else None for begin, end in zip(begins, ends, strict=True)]
    rows = list(zip(begins, closes, _each(cells.number_reader(prices), prices, lines), strict=True))
    return by_their_ends(rows) if columns.marks_ends else rows, unit


def _zone(headings: Iterable[str], in_column: set[str], titles: Iterable[str]) -> tzinfo | None:
    """The one that the sheet names, if any."""
    cure = "Set `timezone` beside `feed`."
    if len(in_column) > 1 and in_column != {"CET", "CEST"}:
        raise InputError("the rows name several time zones", cure)
    for text in (*headings, *sorted(in_column, key=len), *titles):
        if place := re.search(r"\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific)/\w+", text):
            return zone_named(place[0])
        if not (found := _ZONE.search(text)):
            continue
        if found[6] or int(found[3] or 0) > 14:  # EST may or may not mean that the clocks never change
            raise InputError(f"the time zone {quoted(found[0])} is ambiguous", cure)
        offset = timedelta(hours=int(found[3] or 0), minutes=int(found[4] or 0))
        return zone_named(found[5].upper()) if found[5] else timezone(-offset if found[2] == "-" else offset)
    return None


def _each(read: Callable[[T], V], column: list[T], lines: list[int]) -> list[V]:
    found = []
    try:
        for cell in column:
            found.append(read(cell))
    except InputError as error:
        raise InputError(f"line {lines[len(found)]}: {error.cause}", error.cure) from None
    return found


def _end(text: str, start: datetime, read_time: Callable[[str], datetime]) -> datetime | None:
    if not text:
        return None
    if (second := cells.bare_time(text)) is None:
        return read_time(text)
    end = start.replace(hour=0, minute=0, second=0) + timedelta(seconds=second)
    return end if end > start - timedelta(hours=1) else end + timedelta(1)


def _after(start: float | None, end: datetime, zone: tzinfo) -> float:
    """The first time after the start at which the clock shows this, or jumps from it."""
    if start is None or end.tzinfo:
        return end.timestamp()
    if 0 < (quick := end.replace(tzinfo=zone).timestamp()) - start <= 900:
        return quick
    local = end.replace(tzinfo=zone)
    readings = [local.timestamp(), local.replace(fold=1).timestamp()]
    last_second = (local - timedelta(seconds=1)).timestamp() + 1  # 03:00, in the hour before it goes back to 02:00
    return min((at for at in (*readings, last_second) if at > start), default=readings[0])


def _unit(feed: Feed, heading: str, cells_say: set[str], titles: list[list[str]]) -> money.PriceUnit:
    found = {money.find_unit(heading)} - {None} or {money.find_unit(text) for text in cells_say} - {None}
    if feed.unit and all(unit and unit.per_kwh == feed.unit[0] for unit in found):
        return money.PriceUnit(*feed.unit)
    found = found or {money.find_unit(" ".join(row)) for row in titles} - {None}
    if len(found) == 1 and not feed.unit and (unit := found.pop()):
        return unit
    if found:
        raise InputError(f"the column {quoted(heading)} is given two different units", "Correct `unit`, or the file.")
    cure = "Add it to the heading, or set `unit`, like EUR/MWh or ct/kWh."
    raise InputError(f"the unit of the column {quoted(heading)} is ambiguous", cure)
