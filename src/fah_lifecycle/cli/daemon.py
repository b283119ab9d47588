"""fah-runaway."""

import gc
import signal
from pathlib import Path

import click

from fah_lifecycle.cli.common import Command, config_option, dry_run_option, open_config
from fah_lifecycle.cli.logs import show_log
from fah_lifecycle.control.daemon import Daemon


@click.command(cls=Command)
@config_option
@dry_run_option
def runaway(config_path: Path, dry_run: bool) -> None:
    """Keep the schedule and guard the cores.

    SIGHUP rereads the config; SIGTERM ends the daemon and leaves the workload be.
    """
    gc.set_threshold(700)
    show_log()
    source = open_config(config_path)
    source.usable()
    daemon = Daemon(source, dry_run=dry_run)
    signal.signal(signal.SIGHUP, lambda *_: daemon.reload())
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: daemon.quit())
    daemon.run()
