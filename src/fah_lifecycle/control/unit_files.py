"""The shipped units and polkit rule, filled in for one config."""

import json
import os
import re
from pathlib import Path

from fah_lifecycle.config.model import DEFAULT_CONFIG, CommandSpec, ComposeSpec, Config, UnitSpec, default_inventory
from fah_lifecycle.errors import InputError
from fah_lifecycle.host import clock, procs
from fah_lifecycle.resources import shipped
from fah_lifecycle.schedule.calendar import on_calendar
from fah_lifecycle.words import quoted

UNIT_DIR = Path("/etc/systemd/system")
SERVER = "fah-serve.service"
POLKIT_RULE = Path("/etc/polkit-1/rules.d/60-fah-lifecycle.rules")


def _quoted(text: str) -> str:
    """As one word of a unit file, in which nothing is expanded."""
    return json.dumps(text.replace("%", "%%"), ensure_ascii=False)


def _config_line(config_path: Path) -> str:
    if str(config_path) == DEFAULT_CONFIG:
        return f"Environment=FAH_CONFIG={DEFAULT_CONFIG}"
    return f"Environment={_quoted(f'FAH_CONFIG={config_path}')}"


def _set(text: str, key: str, *lines: str) -> str:
    """Replaces the line that starts with `key`."""
    return re.sub(rf"(?m)^{key}.*\n", lambda _: "".join(f"{line}\n" for line in lines), text)


def _bare(path: Path) -> str:
    """For a setting that takes no quotes."""
    if not str(path).isprintable() or str(path).endswith(("\\", " ")):
        raise InputError(f"{SERVER} cannot be given {quoted(str(path))}", "Rename the file.")
    return str(path).replace("%", "%%")


def served_files(config: Config, config_path: Path) -> dict[str, Path]:
    """By the names under which `fah serve` looks for its copies."""
    files = {"config": config_path, "token": Path(config.serve.token_file) if config.serve.token_file else None}
    files["inventory"] = inventory if os.path.lexists(inventory := default_inventory(config_path)) else None
    return {name: path for name, path in files.items() if path}


def render_units(config: Config, config_path: Path, now: float) -> dict[Path, str]:
    openings, closings = on_calendar(config.schedule, now)
    calendars = {"fah-start.timer": openings, "fah-stop.timer": closings}
    needed = [str(config_path), config.state_dir, __file__]
    if isinstance(config.workload, ComposeSpec):
        needed += [config.workload.file, config.workload.docker_host.removeprefix("unix://")]
    units = {}
    for source in sorted(shipped("units").iterdir()):
        text = _set(source.read_text(), "Environment=FAH_CONFIG=", _config_line(config_path))
        if source.name == SERVER:
            if config.serve.enabled:
                files = served_files(config, config_path).items()
                lines = (f"LoadCredential={name}:{_bare(path)}" for name, path in files)
                units[UNIT_DIR / SERVER] = _set(text, "LoadCredential=", *lines)
            continue
        text = _set(text, "ReadWritePaths=", f"ReadWritePaths={_quoted('-' + config.state_dir)}")
        if source.name in calendars:
            # A timer needs some time to be valid, and a look too many does no harm.
            times = calendars[source.name] or ["daily"]
            text = _set(text, "OnCalendar=", *(f"OnCalendar={time}" for time in times))
        if config.schedule.has_moving_edges:
            if source.suffix == ".service":
                quiet = "" if "LogLevelMax=" in text else "\nLogLevelMax=notice"  # about runs that change nothing
                text = text.replace("--scheduled", f"--scheduled --linger{quiet}")
        elif config.wake and clock.can_wake():
            text = _set(text, "WakeSystem=", "WakeSystem=yes")
        if isinstance(config.workload, CommandSpec):
            # The command is a child of these units: it must outlive them, and not inherit their sandbox.
            text = re.sub(r"(?s)\n# Sandbox.*?(?=\n\[|\Z)", "", _set(text, "KillMode=", "KillMode=process"))
        elif config.condor.mode or config.condor.advertise:
            # HTCondor's tools prove who they are by making a directory in the real /tmp.
            text = _set(text, "PrivateTmp=", "ReadWritePaths=/tmp")
        elif any(path.startswith(("/tmp/", "/var/tmp/")) for path in needed):
            text = _set(text, "PrivateTmp=", "PrivateTmp=no")
        units[UNIT_DIR / source.name] = text
    return units


def render_polkit_rule(config: Config) -> str:
    unit = config.workload.name if isinstance(config.workload, UnitSpec) else None
    text = shipped(f"etc/polkit/{POLKIT_RULE.name}").read_text()
    return _set(text, "    var workload =", f"    var workload = {json.dumps(unit)};")


def _installed(path: Path) -> str:
    return procs.read(str(path)).decode(errors="replace")


def are_installed_for(config_path: Path) -> bool:
    return _config_line(config_path) in _installed(UNIT_DIR / "fah-start.service").splitlines()


def are_stale(config: Config, config_path: Path, now: float) -> bool:
    units = {UNIT_DIR / SERVER: ""} | render_units(config, config_path, now)
    return any(_installed(path) != text for path, text in units.items())
