"""What silently keeps a running client from folding, or from earning."""

from collections.abc import Iterator

from fah_lifecycle.policy.client.state import ClientState, Unit
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.schedule.spans import DAY, Span, merge
from fah_lifecycle.words import length, moment

_LOOK_AHEAD = 60 * DAY


def blockers(client: ClientState, situation: Situation) -> Iterator[str]:
    """Why cores are not running."""
    memory = situation.memory
    if memory.swap and memory.swap.phase == "ready":
        return
    for group in client.groups:
        claim, is_used = memory.claims.get(group.name), group.enabled or group.cpus or client.work_of(group)
        is_our_doing = (claim and not claim.overruled) or (memory.swap and not client.work_of(group))
        if group.paused and (group.failed or group.name in memory.braked):
            yield f"the client has paused {group.label} after too many failed units. Read its log, then press Fold."
        elif group.paused and is_used and not is_our_doing:
            yield f"{group.label} is paused in the client. Press Fold in its web page."
    yield from missing(client)
    if not any(group.enabled for group in client.groups) and (client.cards or not any(g.cpus for g in client.groups)):
        yield "no GPU is enabled in the client. Run `fah swap repair`, or enable them in its web page."


def alarms(client: ClientState, situation: Situation) -> Iterator[str]:
    yield from blockers(client, situation)
    for group in client.groups:
        if group.lost_units:
            yield f"{group.label} has lost {group.lost_units} unit(s) in a row. See the client's log."
    yield from stranded(client)
    yield from (late for unit in client.units if not client.is_stranded(unit) and (late := _lateness(unit, situation)))


def missing(client: ClientState) -> Iterator[str]:
    for group in client.groups:
        for gpu in client.phantoms(group):
            yield f"{gpu} is enabled but missing, which halts all of {group.label}. Run `fah swap repair`."


def unusable(client: ClientState) -> Iterator[str]:
    for card in client.cards:
        if not card.supported:
            cure = "If it should fold, mend its driver or pass it to the container, then run `fah swap repair`."
            yield f"the client cannot use {card.label}. {cure}"


def stranded(client: ClientState) -> Iterator[str]:
    for unit in filter(client.is_stranded, client.units):
        cure = f"Put the card back, or discard the unit with `fah swap repair --dump={unit.id}`."
        yield f"a unit is bound to {', '.join(unit.gpus)}, which is removed or disabled, so it cannot finish. {cure}"


def _lateness(unit: Unit, situation: Situation) -> str | None:
    left, now = unit.seconds_left(situation.now), situation.now
    if not left or not unit.assigned_at or not unit.timeout or not unit.deadline:
        return None
    schedule, decision = situation.config.schedule, situation.decision
    runs = schedule.runs(Span(now // 1, now // 1 + min(max(unit.deadline, unit.timeout), _LOOK_AHEAD)))
    if decision.run:
        runs = merge([*runs, Span(now, decision.until or now + _LOOK_AHEAD)])

    def short_by(limit: float) -> float:
        return left - sum(max(min(end, limit) - max(start, now), 0) for start, end in runs)

    for name, seconds, loss in (("deadline", unit.deadline, "be lost"), ("timeout", unit.timeout, "earn no bonus")):
        limit = unit.assigned_at + seconds
        if (short := short_by(limit)) > 0:
            return (
                f"the unit of project {unit.project} on {unit.slot} will miss its {name} "
                f"({moment(limit, now, schedule.zone)}) by {length(short)} of folding, and {loss}. "
                "`fah-start --for` gives it more time."
            )
    return None
