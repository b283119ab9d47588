"""Settings that are valid, but probably not what was meant."""

import os
from datetime import datetime
from pathlib import Path

from fah_lifecycle.config.model import ComposeSpec, Config, Watchdog
from fah_lifecycle.config.zones import zone_named
from fah_lifecycle.schedule.plan import Schedule
from fah_lifecycle.schedule.series import Series
from fah_lifecycle.schedule.spans import HOUR, Span
from fah_lifecycle.schedule.wallclock import keep_same_time
from fah_lifecycle.words import moment, size


def schedule_doubts(schedule: Schedule, now: float) -> list[str]:
    """These would fold at peak prices, or hardly at all."""
    tariff, found = schedule.tariff, []
    if isinstance(tariff, Series):
        if schedule.periods == "cheapest":
            found.append(
                "with a feed and no rule, only each day's cheapest slot folds. Set cheapest_hours or max_price."
            )
        dearest = max(tariff.slots.prices, default=0) * 2  # a market's prices swing
    elif tariff:
        if tariff.timezone and not tariff.clock and not keep_same_time(zone_named(tariff.timezone), schedule.zone, now):
            cause = f"{tariff.title} is billed in {tariff.timezone}, but its hours are read in {schedule.zone}"
            found.append(f"{cause}. Remove `timezone` unless you mean that.")
        dearest = max(
            (p for known in tariff.prices[-1:] for row in known.per_kwh.values() for p in row.values()), default=0
        )
        if dearest > 3 and tariff.currency in ("USD", "CAD", "EUR", "GBP"):
            found.append(f"the tariff has a price of {dearest:g} {tariff.currency}/kWh. Write cents like 0.27 or 27c.")
    if tariff and schedule.max_price is not None and schedule.max_price > 2 * dearest > 0:
        cause = "max_price is far above the dearest price, so it limits nothing"
        found.append(f"{cause}. If it is in cents, write {schedule.max_price / 100:g}.")
    return found


def price_doubts(schedule: Schedule, now: float) -> list[str]:
    """Whether the prices that we go by are still the real ones."""
    tariff, today = schedule.tariff, datetime.fromtimestamp(now, schedule.zone).date()
    if isinstance(tariff, Series):
        return [f"the prices could not be fetched: {tariff.problem}"] if tariff.problem else []
    if not tariff or not (prices := tariff.prices_on(today)):
        return []
    cure = "Fetch a newer record." if tariff.tiers else "Take today's from your bill, and give them as `tariff.prices`."
    is_old = prices.effective and (today - prices.effective).days > 365
    age = f"date from {prices.effective}, so they are over a year old" if is_old else ""
    expiry = f"expired on {prices.expires}" if prices.expires and prices.expires <= today else ""
    return [f"the tariff's prices {', and '.join(filter(None, (age, expiry)))}. {cure}"] if age or expiry else []


def feed_doubts(schedule: Schedule, now: float) -> list[str]:
    if not isinstance(series := schedule.tariff, Series):
        return []
    found = price_doubts(schedule, now)
    if gap := next((rate.span for rate in schedule.rates(Span(now, now + 6 * HOUR)) if rate.period is None), None):
        last = series.slots.extent.end if series.slots.extent else None
        if last and last <= now:
            when = f"since {moment(last, now, schedule.zone)}, when its prices went stale"
        else:
            when = "now" if gap.start == now else f"from {moment(gap.start, now, schedule.zone)}"
        if schedule.fallback:
            found.append(f"the feed has no price {when}, so only the fallback window folds. Check the feed.")
        else:
            found.append(f"the feed has no price {when}, so nothing folds. Check it, or set schedule.fallback.")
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
    found = schedule_doubts(config.schedule, now) + feed_doubts(config.schedule, now) + limit_doubts(config.watchdog)
    if config.wake and config.schedule.has_moving_edges:
        found.append("`wake` needs a window that opens at fixed times, so it does nothing here. Remove it.")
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
