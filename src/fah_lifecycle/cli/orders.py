"""fah-start and fah-stop."""

import logging
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import click

from fah_lifecycle.cli.common import (
    NOT_STARTED,
    Command,
    at_most_one,
    config_option,
    dry_run_option,
    json_option,
    open_config,
    parsed,
    print_json,
    print_warnings,
)
from fah_lifecycle.cli.logs import show_log
from fah_lifecycle.cli.pull_bar import PullBar
from fah_lifecycle.config import values
from fah_lifecycle.control.commands import attend_edges, carry_out, keeping_books, refresh_prices, stand_in_for_daemon
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.errors import HostError, InputError
from fah_lifecycle.policy.memory import Drain
from fah_lifecycle.policy.orders import FORCED_RUN_SECONDS, order_drain, order_hold, order_start, order_stop
from fah_lifecycle.policy.situation import Amendment, Situation
from fah_lifecycle.report.describe import headline, intention
from fah_lifecycle.schedule.calendar import ROUND_SECONDS
from fah_lifecycle.schedule.spans import DAY

log = logging.getLogger(__name__)

scheduled_option = click.option("--scheduled", is_flag=True, help="Only reconcile, as the timers do.")
linger_option = click.option("--linger", is_flag=True, hidden=True)


@click.command(cls=Command)
@click.option("--force", is_flag=True, help="Fold for an hour, whatever the price.")
@click.option("--for", "length", metavar="LENGTH", help="Fold this long, whatever the price: 2h, 90m.")
@click.option("--until", metavar="TIME", help="Fold until then, whatever the price: 18:00, 6pm.")
@click.option("--wait/--no-wait", default=None, help="Wait up to 60 s for cores to run. Default: on a terminal.")
@scheduled_option
@linger_option
@config_option
@json_option
@dry_run_option
def start(
    linger: bool,
    wait: bool | None,
    force: bool,
    length: str | None,
    until: str | None,
    scheduled: bool,
    config_path: Path,
    as_json: bool,
    dry_run: bool,
) -> None:
    """Lift any manual stop or hold, and fold if the window is open."""
    at_most_one({"--for": length, "--until": until, "--scheduled": scheduled})
    at_most_one({"--force": force, "--scheduled": scheduled})
    source = open_config(config_path)
    if scheduled:
        return _reconcile(source, fetch=True, linger=linger, as_json=as_json, dry_run=dry_run)
    source.strict()
    end = _end(source, length, until) or (time.time() + FORCED_RUN_SECONDS if force else None)
    idle: list[str] = []

    def await_cores(reconciler: Reconciler, situation: Situation) -> Situation:
        situation = refresh_prices(reconciler, situation)
        if not situation.running or not (wait or (wait is None and sys.stdout.isatty())):
            return situation
        from fah_lifecycle.control import errands

        log.info("waiting for the cores to start")
        idle.extend(errands.await_cores(reconciler))
        return reconciler.peek()

    situation = _run(
        source, lambda memory, now: order_start(memory, now, end), await_cores, as_json=as_json, dry_run=dry_run
    )
    decision = situation.decision
    if not decision.run and decision.cause == "swap":
        click.echo("Not started. Run `fah swap end`, or `fah swap abort` to put everything back.", err=True)
        raise SystemExit(NOT_STARTED)
    if not decision.run and decision.cause == "schedule":
        click.echo("Not started. To fold at this price, add --force, --for or --until.", err=True)
        raise SystemExit(NOT_STARTED)
    _require_sight(situation)
    if decision.cause in ("retry", "safety", "giving_way", "production", "startd", "leaving") or (
        situation.memory.hold and situation.memory.hold.why
    ):
        raise HostError(f"not started: {decision.reason}")
    if idle and wait:
        raise HostError(f"not folding: {'; '.join(idle)}")
    for reason in idle:
        log.warning("not folding: %s", reason)
    return None


@click.command(cls=Command)
@click.option("--for", "length", metavar="LENGTH", help="Stay stopped this long: 2h, 90m.")
@click.option("--until", metavar="TIME", help="Stay stopped until then: 18:00, 6pm.")
@click.option("--hold", is_flag=True, help="Stay stopped until fah-start.")
@click.option("--finish", is_flag=True, help="First finish the units in hand, as the schedule allows.")
@scheduled_option
@linger_option
@config_option
@json_option
@dry_run_option
def stop(
    linger: bool,
    finish: bool,
    length: str | None,
    until: str | None,
    hold: bool,
    scheduled: bool,
    config_path: Path,
    as_json: bool,
    dry_run: bool,
) -> None:
    """Stop cleanly, until the next window opens."""
    at_most_one({"--for": length, "--until": until, "--hold": hold, "--scheduled": scheduled})
    at_most_one({"--finish": finish, "--scheduled": scheduled})
    source = open_config(config_path)
    if scheduled:
        return _reconcile(source, fetch=False, linger=linger, as_json=as_json, dry_run=dry_run)
    end = _end(source, length, until)
    if finish and Reconciler(source, read_only=True).peek().running:
        drain = Drain(hold, seconds=end - time.time()) if end and length else Drain(hold, end)
        return _drain(source, drain, as_json=as_json, dry_run=dry_run)
    if finish:
        print_warnings(["it is not running, so no unit is finished. For that, run this while it folds."])
    amend: Amendment = order_hold if hold else lambda memory, now: order_stop(memory, now, end)
    _require_sight(_run(source, amend, as_json=as_json, dry_run=dry_run))
    return None


def _drain(source: ConfigSource, drain: Drain, *, as_json: bool, dry_run: bool) -> None:
    from fah_lifecycle.cli.drain_bar import DrainBar
    from fah_lifecycle.control import errands

    def follow(reconciler: Reconciler, situation: Situation) -> Situation:
        with closing(DrainBar()) as bar:
            return errands.follow_drain(reconciler, bar.show)

    client = errands.require_answer(source)
    paused = (group for group in client.groups if group.paused and client.in_hand(group))
    print_warnings(f"{group.label} is paused, so its units are not finished. Press Fold first." for group in paused)
    if dry_run:
        click.echo("Would take no new unit, and stop when those in hand are done.", err=as_json)
    situation = _run(
        source, lambda memory, now: order_drain(memory, now, drain), follow, as_json=as_json, dry_run=dry_run
    )
    if situation.memory.drain and not dry_run:
        click.echo("The units are not done. They go on in the next window, and then it stops.", err=True)
        raise SystemExit(NOT_STARTED)
    if situation.running and not dry_run:
        raise HostError("not stopped: the drain was called off, by fah-start or by Fold in the client")


def _end(source: ConfigSource, length: str | None, until: str | None) -> float | None:
    now = time.time()
    if length is not None:
        option, end = "--for", now + parsed("--for", values.duration, length)
    elif until is not None:
        option, end = "--until", parsed("--until", values.instant, until, now, source.current().schedule.zone)
    else:
        return None
    if not now < end <= now + values.MAX_DURATION:
        raise InputError(
            f"{option}: that is not ahead",
            f"Choose an end within the next {values.MAX_DURATION // DAY} days.",
        )
    return end


def _reconcile(source: ConfigSource, *, fetch: bool, linger: bool, as_json: bool, dry_run: bool) -> None:
    def then(reconciler: Reconciler, situation: Situation) -> Situation:
        situation = refresh_prices(reconciler, situation) if fetch else situation
        return attend_edges(reconciler, situation, ROUND_SECONDS + 10) if linger else situation

    situation = _run(source, None, then, as_json=as_json, dry_run=dry_run)
    source.usable()
    _require_sight(situation)


def _require_sight(situation: Situation) -> None:
    if situation.running is None:
        raise HostError(situation.observation.sighting.problem)


def _run(
    source: ConfigSource,
    amend: Amendment | None,
    then: Callable[[Reconciler, Situation], Situation] | None = None,
    *,
    as_json: bool,
    dry_run: bool,
) -> Situation:
    show_log()
    for warning in source.warnings():
        log.warning("%s", warning)
    reconciler = Reconciler(source, read_only=dry_run)
    if dry_run:
        situation = reconciler.peek(amend)
    else:
        with keeping_books(reconciler, may_send=amend is None):
            with closing(PullBar()) as bar:
                reconciler.on_pull = bar.update
                situation = carry_out(reconciler, amend)
            situation = stand_in_for_daemon(reconciler, situation)
            situation = then(reconciler, situation) if then else situation
    for warning in reconciler.store.warnings():
        log.warning("%s", warning)
    if as_json:
        from fah_lifecycle.control.survey import survey

        print_json(survey(reconciler, situation))
    elif situation.running is not None or not (situation.decision.run or reconciler.store.problem):
        click.echo(intention(situation) if dry_run else headline(situation))
    if situation.running is False and situation.decision.cause == "hold" and reconciler.store.problem:
        raise HostError("stopped, but the hold could not be saved", "Mend that, and run this again.")
    return situation
