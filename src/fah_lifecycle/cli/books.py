"""fah history, fah report and fah test-alert."""

import socket
import time
from datetime import date, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Literal

import click

from fah_lifecycle.cli.common import (
    MAX_DAYS,
    Command,
    at_most_one,
    config_option,
    json_option,
    open_config,
    parsed,
    print_json,
    print_table,
    print_warnings,
)
from fah_lifecycle.config import values
from fah_lifecycle.control.store import Store
from fah_lifecycle.errors import InputError
from fah_lifecycle.host.ledger import Ledger
from fah_lifecycle.report import books
from fah_lifecycle.schedule.series import EVER
from fah_lifecycle.schedule.wallclock import local_days
from fah_lifecycle.words import iso

csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
_DAYS = click.IntRange(1, MAX_DAYS)


def _period(first: str | None, days: int | None, zone: tzinfo) -> tuple[date, int]:
    """Whichever is left out makes it end today."""
    today = datetime.now(zone).date()
    if first is None:
        return today - timedelta((days or 1) - 1), days or 1
    day = parsed("--from", values.day, first, time.time(), zone)
    if day > today:
        raise InputError(f"--from: {day} has not come yet", "For what lies ahead, see `fah plan` and `fah cost`.")
    return day, min(days or MAX_DAYS, (today - day).days + 1)


@click.command(cls=Command)
@click.option("--from", "first", metavar="DATE", help="The first day.")
@click.option("--days", type=_DAYS, metavar="N", help="How many; without --from, the last N.")
@click.option("--kind", "kinds", multiple=True, type=click.Choice(books.KINDS), help="Only these. May be repeated.")
@click.option(
    "--limit", "-n", type=click.IntRange(1, 10**9), metavar="N", help="The last N. Default: 50, or all of the days."
)
@csv_option
@config_option
@json_option
def history(
    first: str | None,
    days: int | None,
    kinds: tuple[str, ...],
    limit: int | None,
    as_csv: bool,
    config_path: Path,
    as_json: bool,
) -> None:
    """List the starts, stops, overrides, recoveries and finished units, each with its reason."""
    at_most_one({"--csv": as_csv, "--json": as_json})
    source = open_config(config_path)
    config = source.usable()
    zone, state_dir = config.schedule.zone, Path(config.state_dir)
    span = local_days(*_period(first, days, zone), zone) if first or days else EVER
    ledger, most = Ledger(state_dir), limit or (50 if span is EVER else 10**9)
    entries = books.history(ledger, Store(state_dir).load().events, span, kinds or books.KINDS, most, zone)
    print_warnings([*source.warnings(), *ledger.warnings()])
    if as_json:
        print_json({"events": entries})
    elif as_csv:
        click.echo(books.history_csv(socket.gethostname(), entries), nl=False)
    else:
        print_table(books.history_table(entries) or [("Nothing is on record.",)])


@click.command(cls=Command)
@click.option("--by", type=click.Choice(["day", "month"]), default="day", help="Default: day.")
@click.option("--from", "first", metavar="DATE", help="The first day. Default: the last 30 days, or 12 months.")
@click.option("--days", type=_DAYS, metavar="N", help="How many; without --from, the last N.")
@csv_option
@config_option
@json_option
def report(
    by: Literal["day", "month"], first: str | None, days: int | None, as_csv: bool, config_path: Path, as_json: bool
) -> None:
    """Say what folding really took and gave: hours, kWh, cost, saving and points."""
    at_most_one({"--csv": as_csv, "--json": as_json})
    source = open_config(config_path)
    config = source.usable()
    zone = config.schedule.zone
    if by == "month" and not first and not days:
        first = str((datetime.now(zone).date().replace(day=15) - timedelta(335)).replace(day=1))
    period = _period(first, days or (None if first else 30), zone)
    found = books.report(Ledger(Path(config.state_dir)), *period, by, zone)
    print_warnings([*source.warnings(), *found.warnings])
    if as_json:
        print_json(found)
    elif as_csv:
        click.echo(books.report_csv(socket.gethostname(), found), nl=False)
    else:
        click.echo("\n".join(books.report_lines(found)))


@click.command(cls=Command, name="test-alert")
@config_option
@json_option
def test_alert(config_path: Path, as_json: bool) -> None:
    """Send a test message to each target under `alerts`."""
    from fah_lifecycle.control.alerting import try_sending
    from fah_lifecycle.host.couriers import couriers
    from fah_lifecycle.policy.outbox import Alert

    source = open_config(config_path)
    config, host = source.strict(), socket.gethostname()
    targets, problem = couriers(config.alerts)
    if problem:
        raise problem
    if not targets:
        raise InputError("the config names no target for alerts", "Add alerts.urls or alerts.command.")
    alert = Alert(host, "test", "firing", iso(time.time(), config.schedule.zone), f"{host}: a test", "Alerts work.")
    problems = {courier.label: try_sending(courier, alert, source.path.parent) for courier in targets}
    if as_json:
        print_json({"targets": [{"target": label, "error": problem or None} for label, problem in problems.items()]})
    else:
        print_table([("failed", problem) if problem else ("sent", label) for label, problem in problems.items()])
    raise SystemExit(any(problems.values()))
