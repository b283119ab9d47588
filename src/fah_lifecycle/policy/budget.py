"""How often we try again by ourselves, and how soon."""

from msgspec.structs import replace

from fah_lifecycle.policy.memory import Hold, Memory
from fah_lifecycle.schedule.spans import HOUR
from fah_lifecycle.words import length

# The wait after each failed start. About an hour in all: enough to sit out a late driver or a busy port.
START_BACKOFF = (5, 15, 30, 60, 120, 300, 600, 600, 600, 600, 600)
MAX_FAILED_STARTS = len(START_BACKOFF) + 1

RESTART_BACKOFF = (0, 5, 30, 120, 300)
MAX_RESTARTS = 5
RESTART_PERIOD = 6 * HOUR

LONGEST_WAIT = max(*START_BACKOFF, *RESTART_BACKOFF)


def _step(ladder: tuple[int, ...], count: int) -> int:
    return ladder[min(count, len(ladder)) - 1]


def count_start(memory: Memory, now: float) -> Memory:
    """A start counts as failed until it is seen running, so one that kills its caller is counted too."""
    retries = replace(memory.retries, failed_starts=memory.retries.failed_starts + 1)
    return explain_start(replace(memory, retries=retries), now, "the workload did not stay up")


def explain_start(memory: Memory, now: float, why: str) -> Memory:
    wait = _step(START_BACKOFF, max(memory.retries.failed_starts, 1))
    return replace(memory, retries=replace(memory.retries, not_before=now + wait, why=why))


def started(memory: Memory) -> Memory:
    return replace(memory, retries=replace(memory.retries, failed_starts=0, not_before=0))


def hold_if_starts_are_spent(memory: Memory, now: float) -> Memory:
    count = memory.retries.failed_starts
    if count < MAX_FAILED_STARTS or memory.starting or memory.hold:
        return memory
    return replace(memory, hold=Hold(now, f"{count} starts failed in a row: {memory.retries.why}"))


def count_restart(memory: Memory, at: float, why: str) -> Memory:
    """A run ended in a fault: wait and start again, or hold when that has been tried too often."""
    recent = [when for when in memory.retries.restarts if abs(at - when) < RESTART_PERIOD]
    if len(recent) >= MAX_RESTARTS:
        spent = f"{why}, after {len(recent)} restarts within {length(RESTART_PERIOD)}"
        return replace(memory, hold=memory.hold or Hold(at, spent))
    wait = _step(RESTART_BACKOFF, len(recent) + 1)
    return replace(memory, retries=replace(memory.retries, restarts=(*recent, at), not_before=at + wait, why=why))
