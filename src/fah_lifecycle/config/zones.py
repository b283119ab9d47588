"""Time zones by name, and the host's own."""

import os
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from fah_lifecycle.errors import InputError
from fah_lifecycle.schedule.wallclock import exact_zone
from fah_lifecycle.words import quoted, suggest

_LOCALTIME = Path("/etc/localtime")
_ABBREVIATED = {
    "America/Los_Angeles": "pst pdt pt pacific",
    "America/Denver": "mdt mt mountain",
    "America/Chicago": "cst cdt ct central",
    "America/New_York": "edt et eastern",
    "Europe/London": "bst uk",
    "Europe/Berlin": "cest",
}


def zone_named(text: str) -> ZoneInfo:
    if zone := exact_zone(text.strip()):
        return zone
    names = sorted(available_timezones())
    wanted = text.strip().lower().replace(" ", "_")
    for name in names:
        if name.lower() == wanted:
            return ZoneInfo(name)
    by_city = [name for name, short in _ABBREVIATED.items() if wanted in short.split()]
    by_city += [name for name in names if name.lower().endswith(f"/{wanted}")]
    cure = f"Did you mean {by_city[0]}?" if by_city else suggest(wanted, names)
    if not cure.startswith("Did"):
        cure = "Use a name like America/Los_Angeles; `timedatectl list-timezones` prints them."
    raise InputError(f"unknown time zone {quoted(text)}", cure)


def host_zone() -> ZoneInfo:
    linked = str(_LOCALTIME.readlink()).rpartition("zoneinfo/")[2] if _LOCALTIME.is_symlink() else ""
    if zone := exact_zone(os.environ.get("TZ", "").lstrip(":")) or exact_zone(linked):
        return zone
    try:
        with _LOCALTIME.open("rb") as file:
            return ZoneInfo.from_file(file)
    except (OSError, ValueError):
        return ZoneInfo("UTC")  # as the C library assumes
