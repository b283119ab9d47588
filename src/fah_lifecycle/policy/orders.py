"""What the user's commands write into the memory."""

from msgspec.structs import replace

from fah_lifecycle.policy.memory import Hold, Memory, Order, Retries
from fah_lifecycle.schedule.spans import HOUR

FORCED_RUN_SECONDS = HOUR


def order_start(memory: Memory, at: float, until: float | None = None, *, by_hand: bool = False) -> Memory:
    """Lifts whatever the user or a spent budget put in the way. With `until` it is a forced run."""
    if until is not None:
        order: Order | None = Order(run=True, since=at, until=until, by_hand=by_hand)
    else:
        order = memory.order if memory.order and memory.order.run else None
    pause = memory.pause if memory.pause and memory.pause.until is not None else None
    return replace(memory, hold=None, pause=pause, order=order, ordered_at=at, rebooted_at=None, retries=Retries())


def order_stop(memory: Memory, at: float, until: float | None = None, *, by_hand: bool = False) -> Memory:
    return replace(memory, order=Order(run=False, since=at, until=until, by_hand=by_hand), ordered_at=at)


def order_hold(memory: Memory, at: float) -> Memory:
    return replace(memory, hold=memory.hold or Hold(since=at), order=None, ordered_at=at)
