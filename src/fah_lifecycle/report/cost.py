"""`fah cost`."""

from typing import Any

from fah_lifecycle.config.doubts import price_doubts
from fah_lifecycle.schedule.cost import Bill, add_up, bill_month, months_of
from fah_lifecycle.schedule.plan import Schedule
from fah_lifecycle.schedule.series import Series
from fah_lifecycle.schedule.spans import Span
from fah_lifecycle.words import iso

_SIDES = ("scheduled", "always_on")
Report = dict[str, Any]


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 8) + 0.0


def _sides(bills: list[Bill]) -> Report:
    fields = ("kwh", "cost", "per_kwh", "unpriced_kwh", "known_cost")
    return {
        side: {key: _rounded(getattr(bill, key)) for key in fields} for side, bill in zip(_SIDES, bills, strict=True)
    }


def _saving(scheduled: float | None, always: float | None) -> tuple[float | None, float | None]:
    if scheduled is None or always is None:
        return None, None
    return _rounded(always - scheduled), _rounded(1 - scheduled / always) if always > 0 else None


def cost_report(schedule: Schedule, span: Span, watts: float, now: float) -> Report:
    assert schedule.tariff
    months: dict[str, list[dict[str | None, Bill]]] = {}
    for month in months_of(span, schedule.zone):
        rates, loads = schedule.rates(month.span), (schedule.runs(month.span), [month.span])
        months[f"{month.first:%Y-%m}"] = [bill_month(month, rates, runs, watts / 1000) for runs in loads]
    periods = {
        name: [add_up(sides[side].get(name, Bill()) for sides in months.values()) for side in (0, 1)]
        for name in dict.fromkeys(name for _, always_on in months.values() for name in always_on)
    }
    scheduled, always = (add_up(sides[side] for sides in periods.values()) for side in (0, 1))
    (total, total_share), (each, each_share) = (
        _saving(scheduled.cost, always.cost),
        _saving(scheduled.per_kwh, always.per_kwh),
    )
    warnings = [*price_doubts(schedule, now), *getattr(schedule.tariff, "caveats", ())]
    if always.unpriced_kwh:
        cure = "Choose other days" if isinstance(schedule.tariff, Series) else "Give yours under `tariff.prices`"
        warnings.append(f"no price is known for {always.unpriced_kwh / always.kwh:.1%} of this time. {cure}.")
    return {
        "tariff": schedule.tariff.name,
        "currency": schedule.tariff.currency,
        "from": iso(span.start, schedule.zone),
        "to": iso(span.end, schedule.zone),
        "watts": watts,
        **_sides([scheduled, always]),
        "saving": {"total": total, "total_share": total_share, "per_kwh": each, "per_kwh_share": each_share},
        "months": [
            {"month": name} | _sides([add_up(side.values()) for side in sides]) for name, sides in months.items()
        ],
        "periods": [{"period": name} | _sides(sides) for name, sides in periods.items()],
        "warnings": warnings,
    }


def _row(label: str, entry: Report, width: int) -> str:
    def cell(value: float | None, style: str, kwh: float) -> str:
        return f"{format(value, style) if value is not None else 'unknown' if kwh else '':>10}"

    columns = (("kwh", ",.1f"), ("cost", ",.2f"), ("per_kwh", ".4f"))
    halves = ("".join(cell(entry[side][key], style, entry[side]["kwh"]) for key, style in columns) for side in _SIDES)
    return f"{label:<{width}}" + "  ".join(halves)


def _table(sections: list[list[tuple[str, Report]]]) -> list[str]:
    width = max(len(label) for section in sections for label, _ in section) + 1
    heading = "".join(f"{word:>10}" for word in ("kWh", "cost", "per kWh"))
    lines = [f"{'':<{width}}{'Scheduled':>30}  {'Always on':>30}", f"{'':<{width}}{heading}  {heading}"]
    for section in sections:
        lines += [*(_row(label, entry, width) for label, entry in section), ""]
    return lines


def _title(report: Report) -> str:
    return f"{report['watts']:g} W from {report['from'][:10]} up to {report['to'][:10]}"


def cost_lines(report: Report) -> list[str]:
    months = [(entry["month"], entry) for entry in report["months"]]
    periods = [(entry["period"] or "no price", entry) for entry in report["periods"]]
    money = f" {report['currency']}" if report["currency"] else ""
    lines = [f"{report['tariff']}, {_title(report)}; energy charges only{money and ', in' + money}", ""]
    lines += _table([months, periods, [("Total", report)]])
    saving = report["saving"]
    for key, style, what in (("total", ",.2f", "in all, partly by folding less"), ("per_kwh", ".4f", "on each kWh")):
        if saving[key] is not None:
            share = "" if saving[f"{key}_share"] is None else f" ({saving[f'{key}_share']:.0%})"
            lines.append(f"Saves {saving[key]:{style}}{money}{share} {what}")
    return lines if lines[-1] else lines[:-1]


def ranked(reports: list[Report]) -> list[Report]:
    """By the price of a scheduled kWh, since their hours differ; each currency apart, the config's first."""
    currencies = list(dict.fromkeys(report["currency"] for report in reports))

    def rank(report: Report) -> tuple[int, bool, float]:
        bill = report["scheduled"]
        return currencies.index(report["currency"]), bill["cost"] is None or not bill["kwh"], bill["per_kwh"] or 0

    return sorted(reports, key=rank)


def comparison_lines(reports: list[Report]) -> list[str]:
    rows = [(f"{report['tariff']} ({report['currency'] or '?'})", report) for report in reports]
    return [f"{_title(reports[0])}, cheapest scheduled kWh first; energy charges only", "", *_table([rows])[:-1]]
