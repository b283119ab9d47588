"""Brings the memory up to date with an observation: who did what since the last look."""

from msgspec.structs import replace

from fah_lifecycle.config.model import Config, WorkloadSpec
from fah_lifecycle.policy import budget
from fah_lifecycle.policy.decide import order_ends
from fah_lifecycle.policy.memory import Lease, Memory, Pause, Seen
from fah_lifecycle.policy.observation import Ending, Observation, Sighting
from fah_lifecycle.policy.orders import FORCED_RUN_SECONDS, order_start, order_stop

# A start that we asked for is still ours if it happens this much later, even if the asker has died.
LAUNCH_SECONDS = 120
_CLOCK_SLACK_SECONDS = 60


def is_foreign_start(memory: Memory, sighting: Sighting) -> bool:
    if not sighting.running or memory.unsticking or (memory.seen and memory.seen.run_id == sighting.run_id):
        return False
    return memory.launched_at is None or not -1 <= sighting.started_at - memory.launched_at <= LAUNCH_SECONDS


def is_foreign_ending(memory: Memory, workload: WorkloadSpec, sighting: Sighting) -> bool:
    seen = memory.seen
    if sighting.running is not False or not seen or seen.workload != workload or memory.unsticking:
        return False
    if sighting.run_id not in ("", seen.run_id):
        return True  # a whole run came and went between two looks
    return seen.running and not seen.stop_asked


def learn(config: Config, now: float, observation: Observation, memory: Memory) -> Memory:
    if memory.boot_id != observation.boot_id:
        memory = _after_boot(observation, memory)
    memory = _see_workload(config, now, observation, memory)
    memory = _drop_lapsed(config, now, observation, memory)
    return budget.hold_if_starts_are_spent(memory, now)


def _after_boot(observation: Observation, memory: Memory) -> Memory:
    was_folding = (memory.seen and memory.seen.running) or memory.launched_at is not None
    if was_folding and not memory.leaving:
        memory = budget.count_unclean_boot(memory, observation.booted_at)
    return replace(
        memory,
        pause=memory.pause if memory.pause and memory.pause.until is not None else None,
        boot_id=observation.boot_id,
        rebooted_at=observation.booted_at if memory.boot_id else None,
        leaving=None,
        launched_at=None,
        starting=None,
        stopping=None,
        unsticking=None,
        errand=None,
        giving_way=None,
        production=None,
        startd=None,
        # Whatever ran before is over, and how is no longer the user's doing.
        seen=None,
    )


def _see_workload(config: Config, now: float, observation: Observation, memory: Memory) -> Memory:
    sighting, seen = observation.sighting, memory.seen
    if sighting.running is None:
        return memory
    foreign_start = is_foreign_start(memory, sighting)
    foreign_ending = is_foreign_ending(memory, observation.workload, sighting)
    is_new_run = sighting.run_id not in ("", seen.run_id if seen else "")
    if is_new_run and (seen or sighting.running):
        memory = replace(budget.started(memory), launched_at=None, recreate=False)
    if foreign_start and observation.started_by_hand and _is_latest_word(memory, sighting.started_at, now):
        until = sighting.started_at + FORCED_RUN_SECONDS
        memory = order_start(memory, sighting.started_at, until, by_hand=True)
    if foreign_ending and observation.ending:
        memory = _ended(config, now, observation.ending, memory)
    confirmed_at = seen.confirmed_at if seen and not is_new_run else now
    if sighting.running and _has_opened_since(config, confirmed_at, now):
        confirmed_at = now
    return replace(
        memory,
        seen=Seen(
            workload=observation.workload,
            running=sighting.running,
            run_id=sighting.run_id or (seen.run_id if seen else ""),
            started_at=sighting.started_at,
            confirmed_at=confirmed_at,
            stop_asked=bool(seen and seen.stop_asked and sighting.running and not is_new_run),
            stop_why=seen.stop_why if seen and sighting.running and not is_new_run else "",
        ),
    )


def _ended(config: Config, now: float, ending: Ending, memory: Memory) -> Memory:
    at = ending.at
    if at is None:
        # Dating it now would let a stop from before this window cost the whole of it.
        last = memory.seen.confirmed_at if memory.seen else now
        at = last if ending.kind == "by_hand" and _has_opened_since(config, last, now) else now
    if ending.kind == "crashed":
        return budget.count_restart(memory, at, ending.detail, config.watchdog)
    return stopped_by_hand(memory, at, now) if ending.kind == "by_hand" else memory


def stopped_by_hand(memory: Memory, at: float, now: float) -> Memory:
    return order_stop(memory, at, by_hand=True) if _is_latest_word(memory, at, now) else memory


def _has_opened_since(config: Config, since: float, now: float) -> bool:
    opening = config.schedule.next_opening(since)
    return opening is not None and opening <= now


def _is_latest_word(memory: Memory, at: float, now: float) -> bool:
    """False for something done by hand before the user's last command, which we notice only now."""
    return not at < memory.ordered_at <= now


def _drop_lapsed(config: Config, now: float, observation: Observation, memory: Memory) -> Memory:
    def unexpired(lease: Lease | None) -> Lease | None:
        return lease if lease and observation.monotonic < lease.expires else None

    def live(lease: Lease | None) -> Lease | None:
        return unexpired(lease) if lease in observation.live_leases else None

    def passed(instant: float | None) -> bool:
        return instant is not None and instant <= now

    order, leaving, rebooted_at = memory.order, memory.leaving, memory.rebooted_at
    if rebooted_at is not None and config.usable:
        if config.on_boot == "resume" or _has_opened_since(config, rebooted_at, now):
            rebooted_at = None
        elif order and order.run and order.since < rebooted_at:
            order = None
    if order and order.run and order.until is not None and now < order.since - _CLOCK_SLACK_SECONDS:
        # The clock was set back, by any amount. That may make a forced run last twice its length, but no more.
        order = replace(order, since=now, until=now + order.until - order.since)
    return replace(
        memory,
        order=None if order and passed(order_ends(order, config.schedule)) else order,
        pause=memory.pause if memory.pause and _still_unsafe(memory.pause, now, observation) else None,
        rebooted_at=rebooted_at,
        leaving=leaving if leaving and observation.monotonic < leaving.expires else None,
        giving_way=None if memory.giving_way and passed(memory.giving_way.until) else memory.giving_way,
        production=None if memory.production and passed(memory.production.until) else memory.production,
        rest_until=None if passed(memory.rest_until) else memory.rest_until,
        errand=memory.errand if memory.errand and live(memory.errand.lease) else None,
        starting=live(memory.starting),
        stopping=live(memory.stopping),
        # systemd finishes that job with or without the process that asked for it.
        unsticking=unexpired(memory.unsticking),
    )


def _still_unsafe(pause: Pause, now: float, observation: Observation) -> bool:
    if pause.until is not None and pause.until <= now:
        return False
    # Memory that comes free while the workload is still stopping says nothing yet.
    if pause.needs_bytes is None or observation.available_bytes is None or observation.sighting.running:
        return True
    return observation.available_bytes < pause.needs_bytes
