"""The `fah` command."""

import click

from fah_lifecycle.cli.common import LazyGroup

_MODULES = {
    "status": "reports",
    "plan": "reports",
    "price": "reports",
    "cost": "costs",
    "tariffs": "costs",
    "history": "books",
    "report": "books",
    "test-alert": "books",
    "serve": "serve",
    "fleet": "fleet",
    "settings": "fleet",
    "check": "reports",
    "doctor": "health",
    "model": "health",
    "start": "orders",
    "stop": "orders",
    "swap": "swap",
    "simulate": "simulate",
    "condor": "condor",
    "init": "setup",
    "install": "setup",
    "uninstall": "setup",
    "demo": "setup",
    "host": "power",
}


@click.group(cls=LazyGroup, modules=_MODULES)
@click.version_option(package_name="fah-lifecycle")
def fah() -> None:
    """Run Folding@home only while power is cheap.

    Exit codes: 0 done or already so, 1 failed, 2 bad usage or config, 3 not started because of the schedule or a swap.
    """
