"""`fah history` and `fah report`: what the ledger holds, as records, tables and CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import date, timedelta, tzinfo
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import astuple

from fah_lifecycle.host.ledger import Ledger, Totals
from fah_lifecycle.policy.memory import Event, EventKind
from fah_lifecycle.policy.metering import Tally
from fah_lifecycle.schedule.cost import months_of
from fah_lifecycle.schedule.spans import HOUR, Span
from fah_lifecycle.schedule.wallclock import local_days
from fah_lifecycle.words import iso, length, printable

KINDS: tuple[str, ...] = get_args(EventKind)
_MOSTLY = 0.95  # of the hours must be metered for points per kWh to mean anything


class Entry(Struct, frozen=True):
    time: str
    kind: str
    reason: str
    points: int | None = None


class Row(Struct, frozen=True):
    """None is unknown."""

    period: str
    hours: float
    unmetered_hours: float
    kwh: float | None
    unpriced_kwh: float
    cost: float | None
    saving: float | None
    units: int
    lost_units: int
    points: int
    points_per_kwh: int | None
    dear_seconds: int

    @property
    def has_gap(self) -> bool:
        """More than the seconds between a start and the first reading."""
        return self.unmetered_hours > max(self.hours / 100, 0.01)

    @property
    def is_partial(self) -> bool:
        """Whether the cost leaves something out."""
        return self.cost is None or self.has_gap or self.unpriced_kwh > 0.005


class Report(Struct, frozen=True):
    by: str
    currency: str | None
    rows: list[Row]
    total: Row
    warnings: list[str]


def history(
    ledger: Ledger, recent: Iterable[Event], span: Span, kinds: Sequence[str], limit: int, zone: tzinfo
) -> list[Entry]:
    """Oldest first. `recent` is the memory's events, which the ledger may not have yet."""
    unbooked = (event for event in recent if span.start <= event.at < span.end and event.kind in kinds)
    events = {(e.at, KINDS.index(e.kind), e.reason): e for e in (*unbooked, *ledger.events(span, kinds, limit))}
    return [Entry(iso(e.at, zone), e.kind, e.reason, e.points) for _, e in sorted(events.items())[-limit:]]


def history_table(entries: Iterable[Entry]) -> list[tuple[str, ...]]:
    return [
        (
            e.time[:19].replace("T", " "),
            e.kind,
            printable(e.reason, 400) + f", about {e.points or 0:,} points" * bool(e.points),
        )
        for e in entries
    ]


def report(ledger: Ledger, first: date, days: int, by: Literal["day", "month"], zone: tzinfo) -> Report:
    whole = local_days(first, days, zone)
    if by == "month":
        periods = {f"{month.first:%Y-%m}": month.span for month in months_of(whole, zone)}
    else:
        periods = {str(day): local_days(day, 1, zone) for day in (first + timedelta(n) for n in range(days))}
    *parts, total = ledger.totals([*periods.values(), whole])
    *others, currency = [name for name, tally in total.by_currency.items() if tally.priced_kwh] or [""]
    warnings = [f"energy bought in {name or 'an unnamed currency'} is left unpriced here" for name in others]
    rows = [row_of(name, totals, currency) for name, totals in zip(periods, parts, strict=True)]
    return Report(by, currency or None, rows, row_of("total", total, currency), warnings + ledger.warnings())


def row_of(period: str, totals: Totals, currency: str) -> Row:
    run, dear, metered, kwh = (
        sum(getattr(tally, name) for tally in totals.by_currency.values())
        for name in ("run_seconds", "dear_seconds", "metered_seconds", "kwh")
    )
    money = totals.by_currency.get(currency, Tally())
    has_energy = metered or not run
    has_cost = money.priced_kwh or (has_energy and not kwh)
    return Row(
        period=period,
        hours=round(run / HOUR, 6),
        unmetered_hours=round(max(run - metered, 0) / HOUR, 6),
        kwh=round(kwh, 6) if has_energy else None,
        unpriced_kwh=round(kwh - money.priced_kwh, 6) + 0.0,
        cost=round(money.cost, 6) + 0.0 if has_cost else None,
        saving=round(money.average_cost - money.cost, 6) + 0.0 if has_cost else None,
        units=totals.events.get("unit", 0),
        lost_units=totals.events.get("lost_unit", 0),
        points=totals.points,
        points_per_kwh=round(totals.points / kwh) if kwh and metered >= _MOSTLY * run else None,
        dear_seconds=round(dear),
    )


def report_lines(found: Report) -> list[str]:
    def cells(row: Row) -> tuple[str, ...]:
        def figure(value: float | None, style: str, *, is_partial: bool = False) -> str:
            return "unknown" if value is None else format(value, style) + "*" * is_partial

        return (
            row.period,
            f"{row.hours:,.1f}",
            figure(row.kwh, ",.2f", is_partial=row.has_gap),
            figure(row.cost, ",.2f", is_partial=row.is_partial),
            figure(row.saving, ",.2f"),
            f"{row.units:,}",
            f"{row.points:,}",
            figure(row.points_per_kwh, ",") if row.hours else "",
            length(row.dear_seconds) if row.dear_seconds else "0",
        )

    money = f" {found.currency}" if found.currency else ""
    heading = (found.by, "hours", "kWh", f"cost{money}", "saving", "units", "points", "points/kWh", "at dear rates")
    used = [n for n, row in enumerate(found.rows) if row.hours or row.units or row.lost_units]
    table = [heading, *map(cells, found.rows[used[0] :] if used else []), cells(found.total)]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in table]
    lines += ["", "Saving is against the same kWh at each day's average price. Points are estimates."]
    if any(row.has_gap or row.kwh is None for row in found.rows):
        lines.append(
            f"* Leaves out {length(found.total.unmetered_hours * HOUR)} with no reading. Energy is known while "
            "fah-runaway runs and every GPU reports it; with no GPU, from energy.base_load."
        )
    if found.total.unpriced_kwh > 0.005:
        lines.append(f"* Leaves out {found.total.unpriced_kwh:,.2f} kWh with no known price.")
    return lines


def _csv(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows([heading, *([_inert(cell) for cell in row] for row in rows)])
    return out.getvalue()


def history_csv(host: str, entries: Iterable[Entry]) -> str:
    return _csv((*Entry.__struct_fields__, "host"), ((*astuple(entry), host) for entry in entries))


def report_csv(host: str, found: Report) -> str:
    rows = ((*astuple(row), found.currency, host) for row in found.rows)
    return _csv((*Row.__struct_fields__, "currency", "host"), rows)


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(cell, float):
        return f"{cell:f}".rstrip("0").rstrip(".")
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
