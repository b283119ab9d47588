"""The config file's keys, and the checks across them."""

import re
from pathlib import Path

from fah_lifecycle.config import condor, document, schedule, values, watchdog, watching
from fah_lifecycle.config.document import Node
from fah_lifecycle.config.model import (
    DEFAULT_CLIENT_URL,
    DEFAULT_STATE_DIR,
    Alerts,
    CommandSpec,
    ComposeSpec,
    Config,
    GiveWay,
    Serve,
    UnitSpec,
    WorkloadSpec,
)
from fah_lifecycle.config.prices import Inputs, read_prices
from fah_lifecycle.schedule.spans import HOUR

SECTIONS = {
    "schedule": (*schedule.KEYS, "on_boot", "stop_at", "finish", "wake"),
    "workload": ("compose", "service", "docker_host", "pull_timeout", "unit", "command"),
    "client": ("url",),
    "give_way": GiveWay.__struct_fields__,
    "watchdog": watchdog.KEYS,
    "condor": condor.KEYS,
    "energy": ("base_load",),
    "alerts": Alerts.__struct_fields__,
    "serve": watching.SERVE_KEYS,
}
TOP = ("timezone", "location", "tariff", *SECTIONS, "state_dir")
_HOMES = {
    **{key: f"under `{section}:`, indented" for section, keys in reversed(SECTIONS.items()) for key in keys},
    **dict.fromkeys(TOP, "at the top level, not indented"),
}
_MAX_PULL = HOUR  # the units' start timeout allows for this


def parse_config(text: str, path: Path, now: float, inputs: Inputs | None = None) -> Config:
    """`path` names the file in errors, and relative paths start at its directory."""
    top = document.parse(text, str(path)).fields(*TOP, elsewhere=_HOMES)
    rules = top["schedule"].fields(*SECTIONS["schedule"], elsewhere=_HOMES)
    base = path.absolute().parent
    workload = _workload(top["workload"], base)
    client_url = _client_url(top["client"].fields("url", elsewhere=_HOMES)["url"], workload)
    tariff, feed = read_prices(top["tariff"], base, inputs or Inputs())
    return Config(
        schedule=schedule.read_schedule(top, rules, tariff, now),
        feed=feed,
        on_boot="wait" if rules["on_boot"] and rules["on_boot"].choice("resume", "wait") == "wait" else "resume",
        stop_at_checkpoint=_is_on(rules["stop_at"], "checkpoint", "edge"),
        finish_auto=_is_on(rules["finish"], "auto", "never", "no", "off", "false"),
        wake=rules["wake"].parse_or(values.yes_or_no, False),
        workload=workload,
        client_url=client_url,
        give_way=_give_way(top["give_way"].fields(*SECTIONS["give_way"], elsewhere=_HOMES)),
        watchdog=watchdog.read_watchdog(top["watchdog"].fields(*watchdog.KEYS, elsewhere=_HOMES)),
        condor=condor.read_condor(top["condor"].fields(*condor.KEYS, elsewhere=_HOMES), base),
        base_load=top["energy"].fields("base_load", elsewhere=_HOMES)["base_load"].parse_or(watching.base_load, 0.0),
        alerts=watching.read_alerts(top["alerts"].fields(*SECTIONS["alerts"], elsewhere=_HOMES), base),
        serve=watching.read_serve(top["serve"], base),
        state_dir=_state_dir(top, base),
    )


def parse_serve(text: str, path: Path) -> tuple[Serve, str]:
    """That section and state_dir alone. The server is not privileged to read the files that the rest may name."""
    top, base = document.parse(text, str(path)).fields(*TOP, may_have_more=True), path.absolute().parent
    return watching.read_serve(top["serve"], base), _state_dir(top, base)


def _state_dir(top: dict[str, Node], base: Path) -> str:
    return top["state_dir"].path(base) if top["state_dir"] else DEFAULT_STATE_DIR


def _is_on(node: Node, on: str, *off: str) -> bool:
    return bool(node) and node.choice(on, *off) == on


def _client_url(node: Node, workload: WorkloadSpec) -> str | None:
    if not node:
        # A command is never assumed to be the client that this host's port 7396 belongs to.
        return None if isinstance(workload, CommandSpec) else DEFAULT_CLIENT_URL
    text = node.text().strip()
    if text.lower() in ("none", "off", "no"):
        return None
    found = re.fullmatch(
        r"(?i:(ws|http)(s?)://)?([\w-]{1,63}(?:\.[\w-]{1,63})*|\[[0-9a-fA-F:]+\])(?::([0-9]{1,5}))?(/[\w./-]*)?",
        text,
        re.ASCII,
    )
    if not found or int(found[4] or 1) > 65535:
        raise node.error("not the address of a client", f"Write it like {DEFAULT_CLIENT_URL}, or `none`.")
    port = f":{found[4]}" if found[4] else "" if found[1] else ":7396"
    return f"ws{(found[2] or '').lower()}://{found[3]}{port}{found[5] if len(found[5] or '') > 1 else '/api/websocket'}"


def _give_way(keys: dict[str, Node]) -> GiveWay:
    programs, ignore = (
        tuple(name.strip() for item in keys[key].items() for name in item.text().split(",") if name.strip())
        for key in ("programs", "ignore")
    )
    quiet = keys["quiet"].duration(GiveWay().quiet, 2, 12 * HOUR)
    return GiveWay(keys["gpu"].parse_or(values.yes_or_no, False), programs, ignore, quiet)


def _workload(section: Node, base: Path) -> WorkloadSpec:
    keys = section.fields(*SECTIONS["workload"], elsewhere=_HOMES)
    given = [node for node in keys.values() if node]
    if (keys["unit"] or keys["command"]) and len(given) > 1:
        raise given[1].error(f"this does not go with {given[0].key}", "Keep one of compose, unit and command.")
    if keys["unit"]:
        return UnitSpec(_unit_name(keys["unit"]))
    if keys["command"]:
        return CommandSpec(keys["command"].argv(), str(base))
    default = ComposeSpec()
    docker_host = keys["docker_host"].parse_or(str.strip, default.docker_host)
    if not re.fullmatch(r"(unix://)?/[^\0\n]+", docker_host):
        raise keys["docker_host"].error("not a socket on this host", f"Write it like {default.docker_host}.")
    return ComposeSpec(
        file=keys["compose"].path(base) if keys["compose"] else default.file,
        service=keys["service"].parse_or(str.strip, None),
        docker_host="unix://" + docker_host.removeprefix("unix://"),
        pull_timeout=keys["pull_timeout"].duration(default.pull_timeout, 1, _MAX_PULL),
    )


def _unit_name(node: Node) -> str:
    name = node.text().strip().removesuffix(".service")
    if not re.fullmatch(r"[\w:.@\\-]{1,200}", name, re.ASCII):
        raise node.error("not the name of a service", "Write it like fah-client.service.")
    return f"{name}.service"
