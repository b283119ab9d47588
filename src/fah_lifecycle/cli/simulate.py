"""fah simulate."""

import time
from pathlib import Path

import click

from fah_lifecycle.cli.common import Command, config_option, json_option, open_config, parsed, print_json
from fah_lifecycle.config import values
from fah_lifecycle.errors import InputError
from fah_lifecycle.policy.client import simulation
from fah_lifecycle.report.simulation import simulation_lines, simulation_report
from fah_lifecycle.schedule.spans import MINUTE
from fah_lifecycle.schedule.wallclock import local_days


@click.command(cls=Command)
@click.option("--gpus", type=click.IntRange(1, 16), default=1, metavar="N", help="Default: 1.")
@click.option("--units", default="2h-5h", metavar="LENGTHS", help="How long a unit folds. Default: 2h-5h.")
@click.option("--watts", type=click.IntRange(1, 10_000), default=300, metavar="W", help="For each GPU. Default: 300.")
@click.option("--seed", type=int, default=1, help="Default: 1.")
@click.option("--from", "first", default="today", metavar="DATE", help="Default: today.")
@click.option("--days", type=click.IntRange(1, 3660), default=365, metavar="N", help="Default: 365.")
@config_option
@json_option
def simulate(
    gpus: int, units: str, watts: int, seed: int, first: str, days: int, config_path: Path, as_json: bool
) -> None:
    """Compare always-on, fixed timers and this config over a year of made-up work units."""
    source = open_config(config_path)
    zone = source.strict().schedule.zone
    lengths = parsed("--units", values.duration_range, units)
    if lengths[0] < 15 * MINUTE:
        raise InputError("--units: that is shorter than real units", "Use 15m or more.")
    host = simulation.Host(gpus, lengths, watts, seed)
    span = local_days(parsed("--from", values.day, first, time.time(), zone), days, zone)
    config = source.with_prices_for(span)
    report = simulation_report(config, host, days, simulation.simulate(config, host, span))
    if as_json:
        print_json(report)
    else:
        click.echo("\n".join(simulation_lines(config, report)))
