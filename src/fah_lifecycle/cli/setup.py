"""Setting a host up, and trying the product first."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from fah_lifecycle.cli.common import (
    Command,
    complete_tariff,
    config_option,
    dry_run_option,
    json_option,
    make_changes,
    open_config,
    parsed,
    print_rows,
    print_warnings,
)
from fah_lifecycle.cli.logs import show_log
from fah_lifecycle.config import values
from fah_lifecycle.config.doubts import doubts
from fah_lifecycle.config.model import DEFAULT_COMPOSE, DEFAULT_CONFIG, Serve
from fah_lifecycle.control.init import TOKEN_FILE, init_changes
from fah_lifecycle.control.install import install_changes, require_root_and_systemd, uninstall_changes
from fah_lifecycle.control.placement import Manifest
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.report.schedule import check_rows
from fah_lifecycle.resources import shipped

again_option = click.option(
    "--again", is_flag=True, help="With the config that was last installed. Disabled units stay so."
)


def _open(config_path: Path, *, again: bool) -> ConfigSource:
    return open_config(Path(Manifest.load().config or config_path) if again else config_path)


@click.command(cls=Command)
@click.option(
    "--profile",
    type=click.Choice(["server", "desktop"], case_sensitive=False),
    default="server",
    help="A server (the default) folds through the cheapest period, a desktop only until 06:15.",
)
@click.option(
    "--tariff", default="pge-ev2-a", metavar="NAME", shell_complete=complete_tariff, help="Default: pge-ev2-a."
)
@click.option(
    "--compose",
    type=click.Path(readable=False),
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help=f"Also write a compose file for this host. Default: {DEFAULT_COMPOSE}.",
)
@click.option("--force", is_flag=True, help="Replace files that exist, keeping backups.")
@config_option
@json_option
@dry_run_option
def init(
    profile: str,
    tariff: str,
    compose: str | None,
    force: bool,
    config_path: Path,
    as_json: bool,
    dry_run: bool,
) -> None:
    """Write a first config."""
    changes, config = init_changes(config_path, profile, tariff, compose, force=force)
    make_changes(changes, dry_run=dry_run, as_json=as_json)
    if not as_json:
        print_rows(check_rows(config, time.time()))
        if compose is not None:
            print_rows(
                [("To do", f"put your account token in {TOKEN_FILE}; if it is folding, then fah-stop and fah-start")]
            )


@click.command(cls=Command)
@again_option
@config_option
@json_option
@dry_run_option
def install(again: bool, config_path: Path, as_json: bool, dry_run: bool) -> None:
    """Set up the timers, the daemon and the commands. Run it again after changing the schedule."""
    show_log()
    source = _open(config_path, again=again)
    is_preview = dry_run and str(source.path) == DEFAULT_CONFIG and not os.path.lexists(source.path)
    if is_preview:
        print_warnings(["there is no config yet. This is what would follow `fah init`."])
        source = open_config(shipped("etc/config-server.yaml"))
    serve = source.strict().serve
    if not dry_run:
        require_root_and_systemd()
    if serve.enabled and os.geteuid() == 0:
        from fah_lifecycle.web.setup import read_served

        read_served(source.path, None)  # a slip in its files must not replace a server that works
    elif not serve.enabled and serve != Serve():
        print_warnings(["`serve` has no `enabled: yes`, so fah-serve.service is not installed."])
    make_changes(
        install_changes(Reconciler(source, read_only=dry_run), is_upgrade=again), dry_run=dry_run, as_json=as_json
    )
    print_warnings(doubts(source.current(), time.time()))
    if str(source.path) != DEFAULT_CONFIG and not is_preview:
        click.echo(f"The units read {source.path}. Give the commands the same with --config or FAH_CONFIG.", err=True)


@click.command(cls=Command)
@again_option
@config_option
@json_option
@dry_run_option
def uninstall(again: bool, config_path: Path, as_json: bool, dry_run: bool) -> None:
    """Undo `fah install`. The config, the state and the workload are left as they are."""
    if not dry_run:
        require_root_and_systemd()
    make_changes(
        uninstall_changes(Reconciler(_open(config_path, again=again), read_only=dry_run)),
        dry_run=dry_run,
        as_json=as_json,
    )


@click.command(cls=Command)
@click.option("--length", default="25s", metavar="LENGTH", help="How long the day takes. Default: 25s.")
@click.option("--serve", is_flag=True, help="Instead, serve the dashboard with five simulated hosts.")
@click.option("--listen", metavar="HOST:PORT", help="With --serve. Default: 127.0.0.1:9739.")
@config_option
def demo(length: str, serve: bool, listen: str | None, config_path: Path) -> None:
    """Watch a simulated day. It uses a config of its own, and touches nothing on this host."""
    if serve or listen:
        from fah_lifecycle.cli.serve import run
        from fah_lifecycle.demo.fleet import simulated_fleet

        with TemporaryDirectory(prefix="fah-demo-") as directory:
            run(simulated_fleet(Path(directory)), listen)
    else:
        from fah_lifecycle.demo.day import run_day

        run_day(parsed("--length", values.duration, length), click.echo)
