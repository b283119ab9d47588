"""Settings that are valid, but probably not what was meant."""

import os
from pathlib import Path

from fah_lifecycle.config.model import ComposeSpec, Config, Watchdog
from fah_lifecycle.config.zones import zone_named
from fah_lifecycle.schedule.plan import Schedule
from fah_lifecycle.schedule.wallclock import keep_same_time
from fah_lifecycle.words import size


def schedule_doubts(schedule: Schedule, now: float) -> list[str]:
    """These would fold at peak prices."""
    tariff, found = schedule.tariff, []
    if not tariff:
        return []
    if not keep_same_time(zone_named(tariff.timezone), schedule.zone, now):
        cause = f"{tariff.title} is billed in {tariff.timezone}, but its hours are read in {schedule.zone}"
        found.append(f"{cause}. Remove `timezone` unless you mean that.")
    dearest = max(price for season in tariff.prices[-1].per_kwh.values() for price in season.values())
    if schedule.max_price is not None and schedule.max_price > 2 * dearest:
        cause = f"max_price is far above the dearest price, {dearest:g} {tariff.currency}/kWh, so it limits nothing"
        found.append(f"{cause}. If it is in cents, write {schedule.max_price / 100:g}.")
    return found


def limit_doubts(settings: Watchdog) -> list[str]:
    """These would end in a hold."""
    found, memory = [], os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if (settings.min_available or 0) >= memory:
        found.append(f"min_available is more than this host's {size(memory)}, so nothing can fold. Check its unit.")
    if settings.max_rss and settings.max_rss < 2**26:
        found.append(f"max_rss is {size(settings.max_rss)}, which no core fits in. Check its unit.")
    return found


def doubts(config: Config, now: float) -> list[str]:
    found = schedule_doubts(config.schedule, now) + limit_doubts(config.watchdog)
    if isinstance(config.workload, ComposeSpec) and (missing := missing_compose_file(config.workload)):
        found.append(". ".join(missing))
    if not config.client_url and (config.finish_auto or config.stop_at_checkpoint):
        found.append("`finish` and `stop_at` work through the client, so they do nothing here. Set client.url.")
    return found


def missing_compose_file(spec: ComposeSpec) -> tuple[str, str] | None:
    """The cause and the cure."""
    try:
        Path(spec.file).stat()
    except FileNotFoundError:
        return (
            f"there is no compose file at {spec.file}",
            "Write one with `fah init --compose`, or set workload.compose.",
        )
    except OSError:
        pass  # it may be there for root
    return None
