"""Changing cards without leaving a phantom GPU or an unfinished unit behind.

    begin -> draining -> ready (held; the cards are changed) -> end -> confirming

An errand runs the client, at any price, just long enough to edit it. It never unpauses a group to fold: that is
left as a claim, which is honoured when the schedule next allows.
"""

from typing import NamedTuple

from msgspec.structs import replace

from fah_lifecycle.policy.client.requests import Plan, Settings, hush, with_gpus
from fah_lifecycle.policy.client.state import Card, ClientState, Group
from fah_lifecycle.policy.memory import Claim, Errand, Memory, Swap, noted
from fah_lifecycle.policy.orders import FORCED_RUN_SECONDS, order_start
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.schedule.spans import DAY, MINUTE

_DETECTION_SECONDS = 20  # the client lists its cards all at once, a moment after it starts
_FORCED_DRAIN_SECONDS = 3 * DAY
_CONFIRM_SECONDS = 30 * MINUTE


class CardChanges(NamedTuple):
    came: list[Card]
    went: list[Card]
    moved: list[tuple[Card, Card]]  # as it was, and as it is


def _identity(card: Card) -> str:
    return card.uuid or f"{card.id} {card.description}"


def compare(before: tuple[Card, ...], client: ClientState) -> CardChanges:
    was = {_identity(card): card for card in before}
    now = {_identity(card): card for card in client.live_cards.values()}
    return CardChanges(
        came=[card for key, card in now.items() if key not in was],
        went=[card for key, card in was.items() if key not in now],
        moved=[(was[key], card) for key, card in now.items() if key in was and was[key].id != card.id],
    )


def plan(memory: Memory, client: ClientState, situation: Situation) -> Plan:
    now, errand, swap = situation.now, memory.errand, memory.swap
    has_detected = bool(client.live_cards) or now - situation.observation.sighting.started_at > _DETECTION_SECONDS
    if errand and errand.goal in ("begin", "repair") and (not swap or swap.phase == "confirming"):
        first = _quieten(memory, client, errand)
        if first.changes or first.dumps or not has_detected:
            return first
        if errand.goal == "repair":
            return _repair(first.memory, client, now)
        memory, swap = _record(first.memory, client, now)
    if not swap or not has_detected:
        return Plan(memory)
    if errand and errand.goal == "end":
        return _end(memory, swap, client, errand, now)
    if errand and errand.goal == "abort":
        return _abort(memory, swap, client)
    if swap.phase == "ready":
        return Plan(replace(memory, errand=None))
    if errand:
        is_forced_drain = memory.order and memory.order.until == memory.order.since + _FORCED_DRAIN_SECONDS
        memory = replace(memory, order=None) if is_forced_drain else memory
        memory = order_start(memory, now, now + _FORCED_DRAIN_SECONDS if errand.force else None)
    return _drain(memory, swap, client)


def _nonempty(changes: dict[str, Settings]) -> dict[str, Settings]:
    return {name: settings for name, settings in changes.items() if settings}


def _quieten(memory: Memory, client: ClientState, errand: Errand) -> Plan:
    """Before anything else, since a client that has just started asks for work at once."""
    folding = [group for group in client.groups if not group.paused]
    claims = {group.name: Claim(resume=True) for group in folding if not group.finish}
    dumps = tuple(unit.id for unit in client.units if unit.id in errand.dump and unit.state not in ("DUMP", "DONE"))
    changes = _nonempty({group.name: hush(client, group) for group in folding})
    return Plan(replace(memory, claims=memory.claims | claims), changes, dumps)


def _record(memory: Memory, client: ClientState, now: float) -> tuple[Memory, Swap]:
    def as_the_user_had_it(group: Group) -> Group:
        claim = memory.claims.get(group.name)
        return replace(group, paused=False, finish=False) if claim and not claim.overruled else group

    groups = tuple(map(as_the_user_had_it, client.groups))
    unusable = tuple(card.id for card in client.cards if not card.supported)
    swap = Swap("draining", now, tuple(client.live_cards.values()), groups, unusable, memory.hold, memory.order)
    return replace(memory, swap=swap, claims={}), swap


def _drain(memory: Memory, swap: Swap, client: ClientState) -> Plan:
    work = {group.name: client.in_hand(group) for group in client.groups}
    changes = {}
    for group in client.groups:
        if not work[group.name]:
            changes[group.name] = {} if group.paused else {"paused": True, "finish": False}
            continue
        # Only on the command itself: a pause that comes later is the user's.
        may_resume = group.paused and memory.errand and group.name not in memory.braked
        resume = {"paused": False, "finish": True} if may_resume else {}
        live = [gpu for gpu in group.enabled if gpu in client.live_cards]  # a phantom would halt the drain
        changes[group.name] = hush(client, group) | resume | with_gpus(group, live)
    if not any(work.values()) and not _nonempty(changes):
        changes = {group.name: with_gpus(group, []) for group in client.groups}
        if not _nonempty(changes):
            return Plan(replace(memory, swap=replace(swap, phase="ready"), errand=None, order=None, drain=None))
    changes = _nonempty(changes)
    return Plan(memory if changes else replace(memory, errand=None), changes)


def _homes(swap: Swap, client: ClientState) -> dict[str, str]:
    """The group for each live card. One that was there but switched off stays off."""
    names = {group.name for group in client.groups}
    by_slot = {gpu: group.name if group.name in names else "" for group in swap.groups for gpu in group.enabled}
    was = {_identity(card): card.id for card in swap.cards}
    homes = {
        card.id: by_slot[was[key]]
        for card in client.live_cards.values()
        if (key := _identity(card)) in was and was[key] in by_slot
    }
    kept = {was[_identity(client.live_cards[gpu])] for gpu in homes}
    vacant = {slot: name for slot, name in by_slot.items() if slot not in kept}
    # A newcomer takes the place of the card that left its slot, else of any that left.
    for card in sorted(compare(swap.cards, client).came, key=lambda card: card.id not in vacant):
        homes[card.id] = vacant.pop(card.id if card.id in vacant else next(iter(vacant), ""), "")
    return homes


def _placing(client: ClientState, homes: dict[str, str]) -> dict[str, Settings]:
    return _nonempty(
        {group.name: with_gpus(group, [gpu for gpu in homes if homes[gpu] == group.name]) for group in client.groups}
    )


def _end(memory: Memory, swap: Swap, client: ClientState, errand: Errand, now: float) -> Plan:
    if not client.live_cards and any(card.id not in swap.unusable for card in client.cards):
        return Plan(memory)  # probably the driver. The command reports this, and the swap stays as it is.
    homes = _homes(swap, client)
    if changes := _placing(client, homes):
        return Plan(memory, changes)
    was_folding = {group.name for group in swap.groups if not group.paused}
    was_idle = {group.name for group in swap.groups if not group.enabled and not group.cpus}
    # Where everything was paused, that was done for the swap.
    names = (was_folding | (was_idle & set(homes.values())) if was_folding else set(homes.values())) - set(
        memory.braked
    )
    memory = order_start(replace(memory, swap=None), now, now + FORCED_RUN_SECONDS if errand.force else None)
    changed = {card.id for card in compare(swap.cards, client).came}
    return Plan(
        replace(
            memory,
            errand=None,
            claims={name: Claim(resume=True) for name in names},
            swap=Swap("confirming", now, unconfirmed=tuple(gpu for gpu in homes if homes[gpu] in names)),
            lengths={slot: known for slot, known in memory.lengths.items() if slot not in changed},
        )
    )


def _abort(memory: Memory, swap: Swap, client: ClientState) -> Plan:
    saved = {group.name: group for group in swap.groups}
    changes = {}
    for group in client.groups:
        if was := saved.get(group.name):
            paused = {"paused": True, "finish": was.finish} if was.paused and not group.paused else {}
            changes[group.name] = with_gpus(group, list(was.enabled)) | paused
    if changes := _nonempty(changes):
        return Plan(memory, changes)
    claims = {group.name: Claim(resume=True) for group in swap.groups if not group.paused and not group.finish}
    order = memory.order if memory.order and not memory.order.run else swap.order  # a later stop or hold stands
    return Plan(replace(memory, swap=None, errand=None, claims=claims, hold=memory.hold or swap.hold, order=order))


def _repair(memory: Memory, client: ClientState, now: float) -> Plan:
    homes = {gpu: group.name for group in client.groups for gpu in group.enabled if gpu in client.live_cards}
    vacant = [group.name for group in client.groups for _ in client.phantoms(group)]
    if not client.live_cards and any(card.id in group.enabled for card in client.cards for group in client.groups):
        return Plan(memory)  # a driver fault looks the same, and the list is not to be emptied for that
    listed = {gpu for group in client.groups for gpu in (*group.enabled, *group.disabled)}
    for gpu in client.live_cards:
        if gpu not in listed:
            homes[gpu] = vacant.pop(0) if vacant else ""
    if changes := _placing(client, homes):
        return Plan(memory, changes)
    expected = tuple(gpu for gpu, name in homes.items() if name in memory.claims)
    return Plan(replace(memory, errand=None, swap=Swap("confirming", now, unconfirmed=expected) if expected else None))


def confirm(memory: Memory, client: ClientState, situation: Situation) -> Memory:
    """A swap is over once a core has been seen on each card."""
    working = {gpu for unit in client.units if unit.running_since for gpu in unit.gpus}
    if not (swap := memory.swap):
        is_mended = all(gpu in working for group in client.groups for gpu in group.enabled)
        return noted(memory, "swap", "") if is_mended else memory
    left = tuple(gpu for gpu in swap.unconfirmed if gpu not in working)
    if left and situation.now - max(swap.since, situation.observation.sighting.started_at) < _CONFIRM_SECONDS:
        return replace(memory, swap=replace(swap, unconfirmed=left))
    text = f"no core has run on {', '.join(left)} since the swap. See the client's log." if left else ""
    return noted(replace(memory, swap=None), "swap", text)
