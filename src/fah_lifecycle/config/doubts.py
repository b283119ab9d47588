"""Settings that are valid, but probably not what was meant."""

from pathlib import Path

from fah_lifecycle.config.model import ComposeSpec, Config
from fah_lifecycle.config.zones import zone_named
from fah_lifecycle.schedule.plan import Schedule
from fah_lifecycle.schedule.spans import DAY
from fah_lifecycle.schedule.wallclock import offset_at


def schedule_doubts(schedule: Schedule, now: float) -> list[str]:
    """These would fold at peak prices."""
    tariff, found = schedule.tariff, []
    if not tariff:
        return []
    billed_in = zone_named(tariff.timezone)
    if any(offset_at(at, billed_in) != offset_at(at, schedule.zone) for at in (now, now + 182 * DAY)):
        cause = f"{tariff.title} is billed in {tariff.timezone}, but its hours are read in {schedule.zone}"
        found.append(f"{cause}. Remove `timezone` unless you mean that.")
    dearest = max(price for season in tariff.prices[-1].per_kwh.values() for price in season.values())
    if schedule.max_price is not None and schedule.max_price > 2 * dearest:
        cause = f"max_price is far above the dearest price, {dearest:g} {tariff.currency}/kWh, so it limits nothing"
        found.append(f"{cause}. If it is in cents, write {schedule.max_price / 100:g}.")
    return found


def doubts(config: Config, now: float) -> list[str]:
    found = schedule_doubts(config.schedule, now)
    if isinstance(config.workload, ComposeSpec) and (missing := missing_compose_file(config.workload)):
        found.append(". ".join(missing))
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
