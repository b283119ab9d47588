"""The price feeds' replies, as slots in whole currency units per kWh."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct

from fah_lifecycle.config import money, sheets
from fah_lifecycle.config.model import Feed
from fah_lifecycle.config.slots import Row, instants, into_slots
from fah_lifecycle.errors import InputError
from fah_lifecycle.schedule.series import Slots
from fah_lifecycle.words import quoted

T = TypeVar("T")


class Page(NamedTuple):
    slots: Slots = Slots()
    currency: str | None = None
    next_url: str | None = None


class _Agile(Struct, gc=False):
    value_inc_vat: float | None
    valid_from: str
    valid_to: str | None = None
    payment_method: str | None = None


class _AgileReply(Struct):
    results: list[_Agile]
    next: str | None = None


class _Awattar(Struct, gc=False):
    start_timestamp: float
    end_timestamp: float
    marketprice: float | None
    unit: str = "Eur/MWh"


class _AwattarReply(Struct):
    data: list[_Awattar]


class _NordPool(Struct, rename="camel"):
    delivery_start: str
    delivery_end: str
    entry_per_area: dict[str, float | None]


class _NordPoolReply(Struct, rename="camel"):
    multi_area_entries: list[_NordPool]
    currency: str = "EUR"


class _Tibber(Struct, rename="camel", gc=False):
    starts_at: str
    total: float | None
    currency: str | None = None


class _Evcc(Struct, gc=False):
    start: str | float
    end: str | float | None = None
    value: float | msgspec.UnsetType | None = msgspec.UNSET
    price: float | msgspec.UnsetType | None = msgspec.UNSET  # its name in older releases


class _EvccReply(Struct):
    rates: list[_Evcc] | None = None
    result: "_EvccReply | None" = None


def _decode(text: str, shape: type[T]) -> T:
    return msgspec.json.decode(text, type=shape, strict=False)


def _times(given: Iterable[str | float | None], zone: tzinfo) -> list[float | None]:
    return instants((datetime.fromisoformat(each) if isinstance(each, str) else each for each in given), zone)


def _rows(
    starts: Iterable[str | float], ends: Iterable[str | float | None], prices: Iterable[float | None], zone: tzinfo
) -> list[Row]:
    return list(zip(_times(starts, zone), _times(ends, zone), prices, strict=True))


def _agile(text: str, feed: Feed, zone: tzinfo) -> Page:
    reply = _decode(text, _AgileReply)
    rates = [rate for rate in reply.results if rate.payment_method != "NON_DIRECT_DEBIT"] or reply.results
    rows = _rows(
        (rate.valid_from for rate in rates),
        (rate.valid_to or math.inf for rate in rates),
        (rate.value_inc_vat for rate in rates),
        ZoneInfo("Europe/London"),
    )
    return Page(into_slots(rows, 0.01), "GBP", reply.next)


def _awattar(text: str, feed: Feed, zone: tzinfo) -> Page:
    data = _decode(text, _AwattarReply).data
    units = {money.unit(written) for written in {entry.unit for entry in data}}
    if len(units) > 1:
        raise ValueError("its prices are in more than one unit")
    unit = next(iter(units), money.PriceUnit(1, "EUR"))
    starts, ends = (entry.start_timestamp for entry in data), (entry.end_timestamp for entry in data)
    return Page(
        into_slots(_rows(starts, ends, (entry.marketprice for entry in data), UTC), unit.per_kwh), unit.currency
    )


def _nordpool(text: str, feed: Feed, zone: tzinfo) -> Page:
    reply = _decode(text, _NordPoolReply)
    entries = reply.multi_area_entries
    areas = sorted({area for entry in entries for area in entry.entry_per_area})
    wanted = [area for area in areas if not feed.area or area.lower() == feed.area.lower()]
    if areas and len(wanted) != 1:
        raise InputError(f"it has prices for {quoted(', '.join(areas))}", "Set `area` to one of them.")
    starts, ends = (entry.delivery_start for entry in entries), (entry.delivery_end for entry in entries)
    prices = (entry.entry_per_area.get(wanted[0]) if wanted else None for entry in entries)
    return Page(into_slots(_rows(starts, ends, prices, UTC), 1e-3), money.currency(reply.currency))


def _tibber(text: str, feed: Feed, zone: tzinfo) -> Page:
    reply = _decode(text, dict[str, Any])
    if reply.get("errors"):
        raise InputError(f"Tibber says {quoted(str(reply['errors'][0]['message']))}", "Check the token.")
    viewer = (reply.get("data") or reply.get("payload") or reply)["viewer"]
    homes = [
        home
        for home in viewer.get("homes") or [viewer["home"]]
        if home["currentSubscription"] and (not feed.home or home.get("id", feed.home) == feed.home)
    ]
    if len(homes) != 1:
        known = ", ".join(quoted(str(home.get("id"))) for home in viewer.get("homes") or [])
        raise InputError(f"it has {len(homes)} such homes with a subscription", f"Set `home` to one of: {known}.")
    info = homes[0]["currentSubscription"]["priceInfo"]
    entries = msgspec.convert([*info["today"], *(info.get("tomorrow") or [])], list[_Tibber], strict=False)
    rows = _rows(
        (entry.starts_at for entry in entries), (None for _ in entries), (entry.total for entry in entries), zone
    )
    return Page(into_slots(rows, 1), next((money.currency(e.currency) for e in entries if e.currency), None))


def _evcc(text: str, feed: Feed, zone: tzinfo) -> Page:
    reply = msgspec.json.decode(text, type=list[_Evcc] | _EvccReply, strict=False)
    entries = reply if isinstance(reply, list) else (reply.result or reply).rates
    values = [entry.price if entry.value is msgspec.UNSET else entry.value for entry in entries or []]
    prices = [value for value in values if value is not msgspec.UNSET]
    if entries is None or len(prices) < len(entries):
        raise ValueError("expected a list of start, end and value")
    unit = money.PriceUnit(*feed.unit or (1,))
    rows = _rows((entry.start for entry in entries), (entry.end for entry in entries), prices, zone)
    return Page(into_slots(rows, unit.per_kwh), unit.currency)


def _csv(text: str, feed: Feed, zone: tzinfo) -> Page:
    rows, unit = sheets.read_sheet(text, feed, zone)
    return Page(into_slots(rows, unit.per_kwh), unit.currency)


_READERS: dict[str, Callable[[str, Feed, tzinfo], Page]] = {
    "octopus-agile": _agile,
    "awattar": _awattar,
    "nordpool": _nordpool,
    "tibber": _tibber,
    "evcc": _evcc,
    "csv": _csv,
}


def read_page(text: str, feed: Feed, zone: tzinfo) -> Page:
    """`zone` is for times that name none. Raises InputError."""
    try:
        page = _READERS[feed.kind](text, feed, zone)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        detail = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"this is not what {feed.kind} sends: {quoted(detail, 120)}", "Check `feed`.") from None
    if feed.currency and page.currency not in (None, feed.currency) and page.slots.starts:
        raise InputError(
            f"the prices are in {page.currency}, and we do not convert them", "Correct or remove `currency`."
        )
    return page
