"""The commands that only read."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from fah_lifecycle.cli.common import (
    Command,
    config_option,
    json_option,
    open_config,
    parsed,
    print_json,
    print_rows,
    print_warnings,
)
from fah_lifecycle.config import values
from fah_lifecycle.config.doubts import schedule_doubts
from fah_lifecycle.report.plan import plan_lines, plan_report
from fah_lifecycle.report.schedule import check_report, check_rows, price_line, price_report
from fah_lifecycle.schedule.wallclock import local_days

WATCH_SECONDS = 2
MAX_DAYS = 36600


@click.command(cls=Command)
@click.option("--watch", is_flag=True, help="Keep it up to date until Ctrl-C. With --json, one line each time.")
@config_option
@json_option
def status(watch: bool, config_path: Path, as_json: bool) -> None:
    """Say what is happening, why, and what comes next."""
    from fah_lifecycle.control.status import StatusSource
    from fah_lifecycle.report.status import status_rows

    source = open_config(config_path)
    statuses = StatusSource(source)
    with suppress(KeyboardInterrupt):
        while True:
            found = statuses.get()
            if as_json:
                print_json(found, indent=-1 if watch else 2)
            else:
                if watch:
                    click.clear() if sys.stdout.isatty() else click.echo()
                print_rows(status_rows(found, source.current().schedule.zone))
            if not watch:
                return
            time.sleep(WATCH_SECONDS)


@click.command(cls=Command)
@click.option("--from", "first", default="today", metavar="DATE", help="The first day. Default: today.")
@click.option("--days", type=click.IntRange(1, MAX_DAYS), default=7, metavar="N", help="Default: 7.")
@config_option
@json_option
def plan(first: str, days: int, config_path: Path, as_json: bool) -> None:
    """Draw when the schedule folds. Holds and forced runs are not shown."""
    schedule = open_config(config_path).strict().schedule
    span = local_days(parsed("--from", values.day, first, time.time(), schedule.zone), days, schedule.zone)
    print_warnings(schedule_doubts(schedule, time.time()))
    if as_json:
        print_json(plan_report(schedule, span))
    else:
        click.echo("\n".join(plan_lines(schedule, span)))


@click.command(cls=Command)
@click.option("--at", default="now", metavar="TIME", help="17:00, 2027-06-01 17:00 or ISO 8601. Default: now.")
@config_option
@json_option
def price(at: str, config_path: Path, as_json: bool) -> None:
    """Give the tariff's period and price."""
    schedule = open_config(config_path).strict().schedule
    report = price_report(schedule, parsed("--at", values.instant, at, time.time(), schedule.zone))
    if as_json:
        print_json(report)
    else:
        click.echo(price_line(report))


@click.command(cls=Command)
@config_option
@json_option
def check(config_path: Path, as_json: bool) -> None:
    """Check the config, and show the next starts and stops that it gives."""
    config = open_config(config_path).strict()
    if as_json:
        print_json(check_report(config, time.time()))
    else:
        print_rows([("Config", f"{config_path} is good"), *check_rows(config, time.time())])
