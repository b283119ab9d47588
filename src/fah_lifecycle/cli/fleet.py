"""fah fleet, and fah settings, which it runs on each host."""

import shlex
import time
from datetime import UTC
from pathlib import Path

import click
from msgspec import structs

from fah_lifecycle.cli.common import (
    NOT_STARTED,
    Command,
    at_most_one,
    config_option,
    dry_run_option,
    inventory_option,
    json_option,
    open_config,
    parsed,
    print_json,
    print_table,
)
from fah_lifecycle.config import values
from fah_lifecycle.config.inventory import parse_inventory
from fah_lifecycle.config.model import ComposeSpec, default_inventory
from fah_lifecycle.control.fleet import ask_all, choose, drift_among
from fah_lifecycle.errors import HostError, InputError
from fah_lifecycle.host.compose_file import ComposeFile
from fah_lifecycle.report.fleet import Verb, answer_lines, drift_lines
from fah_lifecycle.report.settings import settings_of

_SECONDS = {"status": 20, "doctor": 60, "stop": 150, "start": 300}
_TAKES = {"--force": ("start",), "--hold": ("stop",), "--for": ("start", "stop"), "--until": ("start", "stop")}


@click.command(cls=Command)
@click.argument("verb", type=click.Choice(list(_SECONDS)))
@click.argument("names", nargs=-1, metavar="[HOST | GROUP]...")
@click.option("--force", is_flag=True, help="With start: fold for an hour, whatever the price.")
@click.option("--hold", is_flag=True, help="With stop: stay stopped until a start.")
@click.option("--for", "length", metavar="LENGTH", help="With start or stop: for this long.")
@click.option("--until", metavar="TIME", help="With start or stop: until then, by each host's clock.")
@click.option(
    "--timeout", metavar="LENGTH", help="For each host. Default: status 20s, doctor 1m, stop 2m30s, start 5m."
)
@click.option("--ssh", default="ssh", envvar="FAH_SSH", metavar="COMMAND", help="Default: $FAH_SSH, else ssh.")
@inventory_option
@config_option
@json_option
@dry_run_option
def fleet(
    verb: Verb,
    names: tuple[str, ...],
    force: bool,
    hold: bool,
    length: str | None,
    until: str | None,
    timeout: str | None,
    ssh: str,
    inventory: Path | None,
    config_path: Path,
    as_json: bool,
    dry_run: bool,
) -> None:
    """Run status, doctor, start or stop on the hosts of an inventory, all at once, through your ssh.

    Exits 1 if a host is unreachable or fails, and else 3 if one did not start because of its schedule.
    """
    options = _options(verb, {"--force": force, "--hold": hold, "--for": length, "--until": until})
    options += ["--dry-run"] * (dry_run and verb in ("start", "stop"))
    seconds = _SECONDS[verb] if timeout is None else parsed("--timeout", values.duration, timeout)
    members = choose(parse_inventory(inventory or default_inventory(config_path)), names)
    answers, width = [], max(len(member.name) for member in members)
    if dry_run and not as_json:
        click.echo("A dry run: no host is changed.")
    for answer in ask_all(members, verb, options, _words(ssh), seconds):
        answers.append(answer)
        if not as_json:
            click.echo("\n".join(answer_lines(answer, width)))
    drift = drift_among(members, answers)
    if as_json:
        by_name = {answer.host: structs.asdict(answer) for answer in answers}
        hosts = [{key: value for key, value in by_name[m.name].items() if key != "settings"} for m in members]
        print_json({"ok": all(answer.ok for answer in answers), "hosts": hosts, "drift": drift})
    else:
        for line in drift_lines(drift, sum(bool(answer.settings) for answer in answers)):
            click.echo(line)
    codes = {answer.exit_code for answer in answers if not answer.ok}
    raise SystemExit(NOT_STARTED if codes == {NOT_STARTED} else bool(codes))


def _options(verb: Verb, given: dict[str, str | bool | None]) -> list[str]:
    """Checked here, so that a slip is one error and not one for each host."""
    at_most_one({name: given[name] for name in ("--for", "--until", "--hold")})
    if isinstance(length := given["--for"], str):
        parsed("--for", values.duration, length)
    if isinstance(until := given["--until"], str):
        parsed("--until", values.instant, until, time.time(), UTC)
    options = []
    for name, value in given.items():
        if value and verb not in _TAKES[name]:
            raise InputError(f"{name} does not go with {verb}", f"It is for {' and '.join(_TAKES[name])}.")
        options += [name if value is True else f"{name}={value}"] if value else []
    return options


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command) or ["ssh"]
    except ValueError:
        raise InputError("--ssh: a quote is not closed", 'Write it like "ssh -F my-config".') from None


@click.command(cls=Command)
@click.option("--salt", hidden=True)
@config_option
@json_option
def settings(salt: str | None, config_path: Path, as_json: bool) -> None:
    """List what the config and the compose file mean, defaults included and secrets hidden."""
    source = open_config(config_path)
    config, service, problems = source.usable(), None, {}
    if source.problem:
        problems["config"] = "is broken, so the last good one applies"
    if isinstance(config.workload, ComposeSpec):
        try:
            service = ComposeFile(config.workload, Path(config.state_dir), read_only=True).settings()
        except HostError:
            problems["compose"] = "cannot be read; see `fah doctor`"
    found = settings_of(config, service, salt) | problems
    if as_json:
        print_json({"settings": found})
    else:
        print_table(list(found.items()))
