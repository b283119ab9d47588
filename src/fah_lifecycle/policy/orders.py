"""What the user's commands write into the memory."""

from msgspec.structs import replace

from fah_lifecycle.policy.memory import Drain, Hold, Memory, Order, Retries
from fah_lifecycle.schedule.spans import HOUR

FORCED_RUN_SECONDS = HOUR


def order_start(memory: Memory, at: float, until: float | None = None, *, by_hand: bool = False) -> Memory:
    """Lifts whatever the user, a spent budget or our own thrift put in the way. With `until` it is a forced run."""
    if is_held_for_swap(memory) and not by_hand:
        return memory
    if until is not None:
        order: Order | None = Order(run=True, since=at, until=until, by_hand=by_hand)
    else:
        order = memory.order if memory.order and memory.order.run else None
    edges = (memory.undisturbed_until, memory.rest_until, *(claim.until for claim in memory.claims.values()))
    return replace(
        memory,
        hold=None,
        pause=memory.pause if memory.pause and memory.pause.until is not None else None,
        order=order,
        ordered_at=at,
        rebooted_at=None,
        retries=Retries(),
        drain=None,
        rest_until=None,
        undisturbed_until=max(edge or 0 for edge in edges),
    )


def is_held_for_swap(memory: Memory) -> bool:
    return memory.swap is not None and memory.swap.phase == "ready"


def order_stop(memory: Memory, at: float, until: float | None = None, *, by_hand: bool = False) -> Memory:
    return replace(memory, order=Order(run=False, since=at, until=until, by_hand=by_hand), ordered_at=at, drain=None)


def order_hold(memory: Memory, at: float) -> Memory:
    return replace(memory, hold=memory.hold or Hold(since=at), order=None, ordered_at=at, drain=None)


def order_drain(memory: Memory, at: float, drain: Drain) -> Memory:
    """It is the later word, whatever was pressed in the client before."""
    claims = {name: replace(claim, confirmed=False) for name, claim in memory.claims.items() if not claim.overruled}
    return replace(memory, drain=drain, ordered_at=at, claims=claims)
