"""From the client's state to what we should ask of it, and what we should remember."""

from collections.abc import Sequence

from msgspec.structs import replace

from fah_lifecycle.policy.client import lengths, swapping
from fah_lifecycle.policy.client.checkpoints import CoreLog, next_useful_moment
from fah_lifecycle.policy.client.finishing import outlook_at, wants_finish
from fah_lifecycle.policy.client.requests import Plan, Settings, keep_finishing, undo
from fah_lifecycle.policy.client.state import ClientState, Unit
from fah_lifecycle.policy.memory import Memory
from fah_lifecycle.policy.orders import order_hold, order_stop
from fah_lifecycle.policy.situation import Situation


def tend(situation: Situation, client: ClientState, logs: dict[str, CoreLog], history: Sequence[Unit] = ()) -> Plan:
    marks, units = lengths.time_units(situation.memory.marks, client.units, situation.now)
    client = replace(client, units=units)
    memory = _remember(replace(situation.memory, marks=marks), client, history, situation.now)
    # While a stop is due, undoing a finish would fetch a unit just in time to strand it.
    if not situation.decision.run or situation.step != "none":
        return Plan(memory)
    if memory.errand or (memory.swap and memory.swap.phase != "confirming"):
        return swapping.plan(memory, client, situation)
    memory = swapping.confirm(memory, client, situation)
    is_ours_to_shape = situation.decision.cause == "schedule" and situation.now >= memory.undisturbed_until
    edge = situation.decision.until if is_ours_to_shape else None
    plan = _finish(situation, memory, client, edge)
    if plan.changes:
        return plan
    memory = plan.memory
    if (drain := memory.drain) and all(
        group.paused or (group.finish and not client.work_of(group)) for group in client.groups
    ):
        until = situation.now + drain.seconds if drain.seconds else drain.until
        return Plan(order_hold(memory, situation.now) if drain.hold else order_stop(memory, situation.now, until))
    if drain and any(g.name in memory.claims and not g.paused and not g.finish for g in client.groups):
        memory = replace(memory, drain=None)  # the user has pressed Fold
    if edge is None or not situation.config.stop_at_checkpoint:
        return Plan(memory)
    useful = next_useful_moment(client, logs, memory.lengths, situation.now, edge)
    return Plan(replace(memory, rest_until=edge)) if useful is None else Plan(memory, look_at=useful)


def _remember(memory: Memory, client: ClientState, history: Sequence[Unit], now: float) -> Memory:
    if client.id and client.id != memory.client_id:
        memory = replace(memory, client_id=client.id, client_changed_at=now if memory.client_id else None)
    braked = tuple(g.name for g in client.groups if g.paused and (g.failed or g.name in memory.braked))
    return replace(memory, braked=braked, lengths=lengths.remember(memory.lengths, (*history, *client.units), now))


def _finish(situation: Situation, memory: Memory, client: ClientState, edge: float | None) -> Plan:
    now, claims, changes = situation.now, {}, {}
    outlook = outlook_at(situation.config.schedule, edge) if edge and situation.config.finish_auto else None
    for group in client.groups:
        if group.name in memory.braked:
            continue  # the client's own brake is not ours to lift, and voids any claim
        claim, settings = memory.claims.get(group.name), Settings()
        if memory.drain:
            claim, settings = keep_finishing(client, group, claim, None)
        elif outlook and claim and claim.until == edge:
            claim, settings = keep_finishing(client, group, claim, edge)
        elif outlook and (not claim or claim.until) and wants_finish(client, group, memory.lengths, outlook, now):
            claim, settings = keep_finishing(client, group, claim, edge)  # with a claim, the edge has moved
        elif claim:
            claim, settings = undo(client, group, claim)
        if claim:
            claims[group.name] = claim
        if settings:
            changes[group.name] = settings
    return Plan(replace(memory, claims=claims), changes)
