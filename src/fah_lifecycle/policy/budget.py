"""How often we try again by ourselves, and how soon."""

from msgspec.structs import replace

from fah_lifecycle.config.model import Watchdog
from fah_lifecycle.policy.memory import Hold, Memory
from fah_lifecycle.schedule.spans import DAY, HOUR
from fah_lifecycle.words import length

# The wait after each failed start. About an hour in all: enough to sit out a late driver or a busy port.
START_BACKOFF = (5, 15, 30, 60, 120, 300, 600, 600, 600, 600, 600)
MAX_FAILED_STARTS = len(START_BACKOFF) + 1

RESTART_PERIOD = 6 * HOUR

MAX_UNCLEAN_BOOTS = 3
UNCLEAN_BOOT_PERIOD = DAY


def _step(ladder: tuple[float, ...], count: int) -> float:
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


def count_restart(memory: Memory, at: float, why: str, settings: Watchdog) -> Memory:
    """A run ended in a fault: wait and start again, or hold when that has been tried too often."""
    recent = [when for when in memory.retries.restarts if abs(at - when) < RESTART_PERIOD]
    if len(recent) >= settings.max_restarts:
        spent = f"{why}, after {len(recent)} restarts within {length(RESTART_PERIOD)}"
        return replace(memory, hold=memory.hold or Hold(at, spent))
    wait = _step(settings.backoff, len(recent) + 1)
    return replace(
        memory, retries=replace(memory.retries, restarts=(*recent, at), not_before=at + wait, why=why, restart_why=why)
    )


def count_unclean_boot(memory: Memory, at: float) -> Memory:
    """Folding can be what brings a host down, and resuming at boot would then do it again and again."""
    recent = (*(when for when in memory.retries.unclean_boots if abs(at - when) < UNCLEAN_BOOT_PERIOD), at)
    memory = replace(memory, retries=replace(memory.retries, unclean_boots=recent))
    if len(recent) < MAX_UNCLEAN_BOOTS or memory.hold:
        return memory
    why = f"the host went down uncleanly {len(recent)} times in a day while folding; check its power, cooling and cards"
    return replace(memory, hold=Hold(at, why))
