"""The dashboard: a card for each host, those in trouble first."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from fah_lifecycle.report.snapshot import Snapshot
from fah_lifecycle.report.status import state_word
from fah_lifecycle.web import charts
from fah_lifecycle.web.sources import View
from fah_lifecycle.words import length, moment, per_kwh, printable, size

ASSETS = Path(__file__).with_name("assets")
# In the order shown. Each has a sign and a word as well as a colour.
_LEVELS = {"trouble": "\u2716", "warning": "\u25b2", "folding": "\u25cf", "stopped": "\u25a0"}
_TALLIES = {"trouble": "in trouble", "warning": "with warnings", "folding": "folding", "stopped": "stopped"}


class Card(NamedTuple):
    name: str
    level: str
    html: Markup
    snapshot: Snapshot | None
    is_local: bool = False


def _text(value: object) -> object:
    """Whatever a peer sends, it cannot stretch its card without end."""
    return printable(value, 600) if type(value) is str else value


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"length": length, "size": size, "per_kwh": per_kwh, "signs": _LEVELS}
    return environment.get_template(name)


def _verdict(now: Snapshot) -> tuple[str, str]:
    if now.stale:
        return "trouble", "Stale"
    if now.faults:
        return "trouble", _sentence(now.faults[0].title)
    if now.running is None:
        return "trouble", "Unknown"
    word = "Folding" if now.running and now.wanted and now.cores else state_word(now.running, now.wanted)
    if now.warnings or now.running != now.wanted:
        return "warning", word + ", with warnings" * (now.running == now.wanted)
    return "folding" if now.running else "stopped", word


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _card(view: View) -> Card:
    if not (now := view.snapshot):
        html = _template("card.html").render(
            name=view.name, level="trouble", word="No data", now=None, why=view.problem
        )
        return Card(view.name, "trouble", Markup(html), None)
    level, word = _verdict(now)
    try:
        instant, zone = datetime.fromisoformat(now.time).timestamp(), charts.zone_of(now)
        html = _template("card.html").render(
            name=view.name,
            level=level,
            word=word,
            now=now,
            state=state_word(now.running, now.wanted),
            # A fault's text is often the reason, or a warning, over again.
            faults=[fault for fault in now.faults if fault.text != now.reason],
            warnings=[text for text in now.warnings if not any(fault.text in text for fault in now.faults)],
            when=lambda text: moment(datetime.fromisoformat(text).timestamp() // 60 * 60, instant, zone),
            left=lambda text: length(max(datetime.fromisoformat(text).timestamp() - instant, 0)),
            prices=charts.prices(now) if now.today else None,
            costs=charts.costs(now.days),
        )
    except (ValueError, ArithmeticError, OSError):
        return _card(View(view.name, None, "it sent a status that makes no sense"))
    return Card(view.name, level, Markup(html), now, view.is_local)


def _once_each(cards: Iterable[Card]) -> Iterable[Card]:
    """The serving host has a card by itself, and the inventory may list it under another name too."""
    cards = list(cards)
    listed = {_daemon_of(card) for card in cards if not card.is_local} - {None}
    return [card for card in cards if not card.is_local or _daemon_of(card) not in listed]


def _daemon_of(card: Card) -> object:
    now = card.snapshot
    return (now.host, now.daemon.pid) if now and now.daemon else None


def render(views: Iterable[View]) -> str:
    cards = sorted(_once_each(map(_card, views)), key=lambda card: (list(_LEVELS).index(card.level), card.name.lower()))
    counts = Counter(card.level for card in cards)
    known = [card.snapshot for card in cards if card.snapshot]
    costs: dict[str, float] = {}
    for now in known:
        if now.last_30_days and now.last_30_days.cost:
            costs[now.currency or ""] = costs.get(now.currency or "", 0) + now.last_30_days.cost
    return _template("page.html").render(
        cards=cards,
        tallies=[(level, f"{counts[level]} {words}") for level, words in _TALLIES.items() if counts[level]],
        troubled=counts["trouble"],
        costs=costs,
        costed=sum(bool(now.last_30_days) for now in known),
        is_simulated=any(now.simulated for now in known) and all(now.simulated for now in known),
    )
