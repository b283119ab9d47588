"""Tariff files, and the presets that we ship in that format."""

from fah_lifecycle.config import document, values
from fah_lifecycle.config.document import Node
from fah_lifecycle.errors import InputError
from fah_lifecycle.resources import shipped
from fah_lifecycle.schedule.tariff import PriceList, Season, Tariff
from fah_lifecycle.schedule.windows import EVERY_DAY, Window
from fah_lifecycle.words import quoted, suggest


def read_window(node: Node) -> Window:
    if not isinstance(node.value, dict):
        return node.parse(values.window)
    keys = node.fields("start", "end", "days")
    days = frozenset[int]().union(*(item.parse(values.weekdays) for item in keys["days"].items()))
    start, end = (keys[key].parse(values.time_of_day) for key in ("start", "end"))
    with node.blamed():
        return values.window_between(start, end, days or EVERY_DAY)


def read_windows(node: Node) -> tuple[Window, ...]:
    return tuple(read_window(item) for item in node.items())


def preset_names() -> list[str]:
    return sorted(path.stem for path in shipped("etc/tariffs").glob("*.yaml"))


def preset(text: str) -> Tariff:
    """By its name in any spelling, or by an ending that only one name has: EV2-A, tou-c."""
    names = preset_names()
    wanted = values.squash(text)
    found = [
        name
        for name in names
        if wanted in {values.squash(name.split("-", skip)[-1]) for skip in range(3)} and len(wanted) > 2
    ]
    if len(found) != 1:
        raise InputError(f"unknown tariff {quoted(text)}", suggest(text, [*(found or names), "none"]))
    path = shipped(f"etc/tariffs/{found[0]}.yaml")
    return _tariff(found[0], document.parse(document.read_text(path), str(path)))


def _tariff(name: str, root: Node) -> Tariff:
    keys = root.fields("title", "timezone", "currency", "seasons", "prices")
    seasons = tuple(_season(label, node) for label, node in keys["seasons"].entries().items())
    prices = [_price_list(node, seasons) for node in keys["prices"].items()]
    return Tariff(
        name=name,
        title=keys["title"].text(),
        timezone=keys["timezone"].text(),
        currency=keys["currency"].text(),
        seasons=seasons,
        prices=tuple(sorted(prices, key=lambda price_list: price_list.effective)),
    )


def _season(name: str, node: Node) -> Season:
    keys = node.fields("dates", "periods", "otherwise")
    first, last = keys["dates"].parse(values.yearly_dates)
    periods = {period: read_windows(hours) for period, hours in keys["periods"].entries().items()}
    return Season(name, first, last, periods, keys["otherwise"].text())


def _price_list(node: Node, seasons: tuple[Season, ...]) -> PriceList:
    keys = node.fields("effective", "source", *(season.name for season in seasons))
    per_kwh = {
        season.name: {period: price.parse(values.price) for period, price in keys[season.name].entries().items()}
        for season in seasons
    }
    return PriceList(keys["effective"].parse(values.calendar_date), keys["source"].text(), per_kwh)
