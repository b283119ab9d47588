"""The `fah` command. Each subcommand's module is imported only when it is used, to keep start-up short."""

from importlib import import_module

import click

from fah_lifecycle.cli.common import SETTINGS

_MODULES = {
    "status": "reports",
    "plan": "reports",
    "price": "reports",
    "cost": "costs",
    "tariffs": "costs",
    "check": "reports",
    "doctor": "health",
    "model": "health",
    "start": "orders",
    "stop": "orders",
    "swap": "swap",
    "simulate": "simulate",
    "init": "setup",
    "install": "setup",
    "uninstall": "setup",
    "demo": "setup",
    "host": "power",
}


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(import_module(f"fah_lifecycle.cli.{_MODULES[cmd_name]}"), cmd_name)
        return command


@click.group(cls=_Group, context_settings=SETTINGS)
@click.version_option(package_name="fah-lifecycle")
def fah() -> None:
    """Run Folding@home only while power is cheap.

    Exit codes: 0 done or already so, 1 failed, 2 bad usage or config, 3 not started because of the schedule or a swap.
    """
