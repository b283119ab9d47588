"""`fah simulate`."""

from dataclasses import asdict
from typing import Any

from fah_lifecycle.config.model import Config
from fah_lifecycle.policy.client.simulation import Host, Outcome
from fah_lifecycle.words import length

_TITLES = {"always_on": "Always on", "fixed_timers": "Fixed timers", "this_config": "This config"}
_ROWS = (
    ("Points", "points", ",.0f"),
    ("kWh", "kwh", ",.0f"),
    ("Points per kWh", "points_per_kwh", ",.0f"),
    ("Cost", "cost", ",.2f"),
    ("Work redone, hours", "redone_hours", ",.1f"),
    ("Units finished", "finished_units", ","),
    ("Units expired", "expired_units", ","),
)


def simulation_report(config: Config, host: Host, days: int, outcomes: dict[str, Outcome]) -> dict[str, Any]:
    columns: dict[str, dict[str, Any]] = {
        name: asdict(outcome) | {"points_per_kwh": outcome.points / outcome.kwh if outcome.kwh else None}
        for name, outcome in outcomes.items()
    }
    ours, fixed = columns["this_config"], columns["fixed_timers"]
    return {
        "days": days,
        "gpus": host.gpus,
        "unit_seconds": host.unit_seconds,
        "watts": host.watts,
        "seed": host.seed,
        "currency": config.schedule.tariff.currency if config.schedule.tariff else None,
        **columns,
        "against_fixed_timers": {
            key: ours[key] / fixed[key] if fixed[key] and ours[key] is not None else None for _, key, _ in _ROWS
        },
    }


def simulation_lines(config: Config, report: dict[str, Any]) -> list[str]:
    low, high = map(length, report["unit_seconds"])
    lines = [
        "A model, not a forecast: {days} days, {gpus} GPU(s) at {watts:g} W each, ".format_map(report)
        + f"units of {low} to {high}, seed {report['seed']}",
        "",
        " " * 20 + "".join(f"{title:>16}" for title in (*_TITLES.values(), "Against fixed")),
    ]
    for label, key, style in _ROWS:
        cells = ["unknown" if report[name][key] is None else format(report[name][key], style) for name in _TITLES]
        ratio = report["against_fixed_timers"][key]
        title = f"{label}, {report['currency']}" if key == "cost" and report["currency"] else label
        lines.append(
            f"{title:<20}" + "".join(f"{cell:>16}" for cell in (*cells, "" if ratio is None else f"{ratio:.2f}x"))
        )
    if not config.finish_auto and not config.stop_at_checkpoint:
        lines += ["", "This config stops at the edge, as timers do. Try `finish: auto` and `stop_at: checkpoint`."]
    return [line.rstrip() for line in lines]
