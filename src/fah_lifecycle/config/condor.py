"""The `condor` section."""

from pathlib import Path
from typing import cast

from fah_lifecycle.config import values
from fah_lifecycle.config.document import Node
from fah_lifecycle.config.model import Condor, CondorMode
from fah_lifecycle.schedule.spans import DAY, HOUR

KEYS = Condor.__struct_fields__


def read_condor(keys: dict[str, Node], base: Path) -> Condor:
    mode = keys["mode"].choice("window", "exclusive", "backfill", "none") if keys["mode"] else "none"
    if mode in ("none", "backfill") and (stray := keys["lead"] or keys["deadline"]):
        raise stray.error("this is for turning the startd off", "Set mode to window or exclusive, or remove it.")
    has_deadline = keys["deadline"] and keys["deadline"].parse(values.plain) not in ("none", "never")
    return Condor(
        mode=None if mode == "none" else cast(CondorMode, mode),
        uses=tuple(_use(item, word.strip()) for item in keys["uses"].items() for word in item.text().split(",")),
        quiet=keys["quiet"].duration(Condor().quiet, 0, 12 * HOUR),
        lead=keys["lead"].duration(0, 0, 12 * HOUR),
        deadline=keys["deadline"].duration(0, 0, 30 * DAY) if has_deadline else None,
        advertise=keys["advertise"].parse_or(values.yes_or_no, False),
        prefix=keys["prefix"].path(base) if keys["prefix"] else None,
        config=keys["config"].path(base) if keys["config"] else None,
    )


def _use(node: Node, word: str) -> str:
    if word.upper().startswith(("GPU-", "CUDA")):
        return word
    return Node(node.source, node.line, node.key, word.lower().removesuffix("s") + "s").choice("gpus", "cpus")
