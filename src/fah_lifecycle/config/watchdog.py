"""The `watchdog` section, and the table of cores."""

import re
from functools import cache

from fah_lifecycle.config import document, text_files, values
from fah_lifecycle.config.document import Node
from fah_lifecycle.config.model import CORE_PREFIX, LONGEST_BACKOFF, CoreModel, Watchdog
from fah_lifecycle.errors import InputError
from fah_lifecycle.resources import shipped
from fah_lifecycle.schedule.spans import HOUR, MINUTE
from fah_lifecycle.words import quoted

KEYS = Watchdog.__struct_fields__


def read_watchdog(keys: dict[str, Node]) -> Watchdog:
    default = Watchdog()
    return Watchdog(
        max_rss=keys["max_rss"].parse_or(_limit, None),
        max_threads=keys["max_threads"].count(None, 1, 100_000),
        min_available=keys["min_available"].parse_or(values.size, None),
        max_temperature=keys["max_temperature"].parse_or(values.temperature, default.max_temperature),
        sustain=keys["sustain"].duration(default.sustain, 0, 10 * MINUTE),
        cooldown=keys["cooldown"].duration(default.cooldown, 1, 12 * HOUR),
        driver_wait=keys["driver_wait"].duration(default.driver_wait, 0, 10 * MINUTE),
        max_restarts=keys["max_restarts"].count(default.max_restarts, 0, 100),
        backoff=tuple(wait.duration(0, 0, LONGEST_BACKOFF) for wait in keys["backoff"].items()) or default.backoff,
        signal_core=keys["signal_core"].parse_or(values.yes_or_no, default.signal_core),
        observe_only=keys["observe_only"].parse_or(values.yes_or_no, default.observe_only),
        cores=shipped_cores() | _table(keys["cores"], shipped_cores()),
    )


def _limit(text: str) -> int:
    if not (count := values.size(text)):
        raise InputError("no core fits in 0 bytes", "Remove the key to go by the model.")
    return count


@cache
def shipped_cores() -> dict[str, CoreModel]:
    path = shipped("etc/cores.yaml")
    return _table(document.parse(text_files.read_text(path), str(path)), {})


def core_name(text: str) -> str:
    """FahCore_27, from that in any case, from 0x27 or from 27."""
    found = re.fullmatch(r"(?:fahcore_?|0x)?([0-9a-z]{1,7})", values.plain(text))
    if not found:
        raise InputError(f"{quoted(text)} is not the name of a core", "Write it like FahCore_27.")
    return CORE_PREFIX + found[1]


def _table(section: Node, shipped_rows: dict[str, CoreModel]) -> dict[str, CoreModel]:
    table = {}
    for written, row in section.entries().items():
        with row.blamed():
            name = core_name(written)
        if name in table:
            raise row.error(f"a second row for {name}", "Merge the two, or remove one.")
        keys = row.fields(*CoreModel.__struct_fields__)
        # A row for a core that we ship changes only the fields that it gives.
        usual = shipped_rows.get(name, CoreModel())
        by_np = (keys["scales_with"].choice("openmm", "np") if keys["scales_with"] else usual.scales_with) == "np"
        rss_base = _size_range(keys["rss_base"]) or usual.rss_base
        if keys["rss_per_t"] and not rss_base:
            raise keys["rss_per_t"].error("this needs rss_base too", "Add what the core would use at T = 0.")
        table[name] = CoreModel(
            scales_with="np" if by_np else "openmm",
            threads=keys["threads"].parse_or(_formula, usual.threads),
            rss_base=rss_base,
            rss_per_t=_size_range(keys["rss_per_t"]) or usual.rss_per_t,
        )
    return table


def _formula(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(?:([0-9]{0,4})\*?(t))?(?:(?(2)\+)([0-9]{1,5}))?", values.plain(text).replace(" ", ""))
    if not found or not found[0]:
        raise InputError(f"{quoted(text)} is not a thread count", "Write it like 4T+8, T+2 or 12.")
    return int(found[1] or 1) if found[2] else 0, int(found[3] or 0)


def _size_range(node: Node) -> tuple[int, int] | None:
    sizes = [item.parse(values.size) for item in node.items()]
    if len(sizes) > 2:
        raise node.error("too many sizes", "Write one, or [low, high].")
    return (min(sizes), max(sizes)) if sizes else None
