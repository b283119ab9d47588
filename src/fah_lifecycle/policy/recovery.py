"""What to do about a breach: the least that can help, and nothing that cannot."""

import math
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fah_lifecycle.config.model import Watchdog
from fah_lifecycle.policy import budget
from fah_lifecycle.policy.memory import Event, Memory, Pause, ThreadRestart, logged
from fah_lifecycle.policy.rules import Breach
from fah_lifecycle.policy.sample import Details
from fah_lifecycle.schedule.spans import DAY, HOUR, MINUTE

Action = Literal["warn", "signal", "restart", "recreate", "pause"]

_MEMORY_PAUSE_SECONDS = 30 * MINUTE
_THREAD_MEMORY_SECONDS = 7 * DAY
_SAME_THREADS = 1.1
_KEPT_SIGNALS = 32


DOING = {
    "signal": "interrupt that core",
    "restart": "restart the workload",
    "recreate": "recreate the container",
    "pause": "stop the workload for safety",
}


class Remedy(Struct, frozen=True):
    action: Action
    breach: Breach
    text: str


def choose(
    breach: Breach, settings: Watchdog, memory: Memory, details: Details, root_pid: int | None, now: float
) -> Remedy:
    def warn(because: str) -> Remedy:
        return Remedy("warn", breach, f"{breach.text}; {because}")

    if breach.kind == "advice":
        return Remedy("warn", breach, breach.text)
    if breach.kind in ("heat", "low_memory", "no_gpu_left"):
        return Remedy("pause", breach, breach.text)
    if breach.kind == "leak":  # there may be no time to try anything gentler
        return Remedy("restart", breach, breach.text)
    if breach.kind == "threads" and _came_back(breach, memory, now):
        return warn("it came back the same after a restart, so it is left to fold. Correct max_threads, or its row.")
    if not details.gpus.is_sound:
        return warn("not restarting, because with the GPUs as they are no new core would start")
    if breach.kind in ("cap_pending", "cut_off"):
        since = (memory.seen.started_at if memory.seen else 0) - memory.recreated.get(breach.kind, -math.inf)
        if 0 <= since < HOUR:
            return warn("recreating it did not help, so it is left to fold. See `fah doctor`.")
        return Remedy("recreate", breach, breach.text)
    # With no client above it, or no way to the GPU, the core would not be launched again.
    can_relaunch = breach.process and breach.process.pid != root_pid and not details.cut_off_from_gpus
    if settings.signal_core and can_relaunch and _signal_key(breach, memory) not in memory.signalled:
        return Remedy("signal", breach, breach.text)
    return Remedy("restart", breach, breach.text)


def _came_back(breach: Breach, memory: Memory, now: float) -> bool:
    process = breach.process
    earlier = memory.thread_restarts.get(process.name) if process else None
    if not process or not earlier or not breach.from_the_start or abs(now - earlier.at) > _THREAD_MEMORY_SECONDS:
        return False
    return process.threads <= earlier.threads * _SAME_THREADS


def _signal_key(breach: Breach, memory: Memory) -> str:
    """One signal to a unit in a run. A real core takes a second badly, and a third kills it."""
    name = breach.process.name if breach.process else ""
    return f"{memory.seen.started_at if memory.seen else 0} {breach.unit[:64] or name}"


def record(remedy: Remedy, settings: Watchdog, memory: Memory, now: float) -> Memory:
    """The reconcile that follows does the rest, except for a signal."""
    memory = _applied(remedy, settings, memory, now)
    return (
        memory
        if memory.hold
        else logged(memory, Event(now, "recovery", f"{remedy.text}; going to {DOING[remedy.action]}"))
    )


def _applied(remedy: Remedy, settings: Watchdog, memory: Memory, now: float) -> Memory:
    breach = remedy.breach
    if remedy.action == "signal":
        return replace(memory, signalled=(*memory.signalled[-_KEPT_SIGNALS:], _signal_key(breach, memory)))
    if breach.kind == "no_gpu_left":
        return replace(memory, pause=Pause(remedy.text))
    memory = budget.count_restart(memory, now, remedy.text, settings)
    if breach.kind == "heat":
        return replace(memory, pause=Pause(remedy.text, now + settings.cooldown))
    if breach.kind == "low_memory":
        return replace(memory, pause=Pause(remedy.text, now + _MEMORY_PAUSE_SECONDS, breach.needs_bytes))
    if breach.kind == "threads" and breach.process:
        restart = ThreadRestart(now, breach.process.threads)
        memory = replace(memory, thread_restarts=memory.thread_restarts | {breach.process.name: restart})
    if remedy.action == "recreate":
        memory = replace(memory, recreated=memory.recreated | {breach.kind: now})
    return order_restart(memory, recreate=remedy.action == "recreate")


def order_restart(memory: Memory, *, recreate: bool) -> Memory:
    """A stop that has been asked for is seen through, and then the schedule starts it again."""
    return replace(memory, seen=memory.seen and replace(memory.seen, stop_asked=True), recreate=recreate)
