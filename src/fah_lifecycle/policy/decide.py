"""Whether the workload should be running, why, and until when."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fah_lifecycle.config.model import LONGEST_BACKOFF, CondorMode, Config
from fah_lifecycle.policy.memory import Hold, Memory, Order, Pause
from fah_lifecycle.policy.observation import Observation
from fah_lifecycle.policy.orders import is_held_for_swap
from fah_lifecycle.schedule.plan import Schedule
from fah_lifecycle.words import moment, per_kwh, size

_BLIND_SECONDS = 30  # that a run goes on while the startd cannot be read

Cause = Literal[
    "swap",
    "giving_way",
    "production",
    "startd",
    "checkpoint",
    "leaving",
    "no_config",
    "hold",
    "safety",
    "forced",
    "manual_stop",
    "reboot",
    "schedule",
    "retry",
]


class Decision(Struct, frozen=True):
    run: bool
    cause: Cause
    reason: str
    until: float | None = None  # when `run` next changes by itself; None: not without the user


def decide(config: Config, now: float, observation: Observation, memory: Memory) -> Decision:
    """`memory` has already learnt from `observation`. The first match wins."""
    schedule = config.schedule
    if memory.leaving:
        going = "shutting down" if memory.leaving.to == "shutdown" else "going to sleep"
        return Decision(False, "leaving", f"the host is {going}")
    if not config.usable:
        return Decision(False, "no_config", "there is no usable config")
    if memory.errand:
        decision = Decision(True, "swap", f"running for `fah swap {memory.errand.goal}` to edit the GPU list")
    elif is_held_for_swap(memory) and not (memory.order and memory.order.run and memory.order.by_hand):
        return Decision(False, "swap", "on hold for a hardware swap; when the cards are in, run `fah swap end`")
    elif memory.hold:
        return _held(memory.hold, now, schedule)
    else:
        decision = _unless_in_the_way(_wished(now, schedule, memory), memory)
        if decision.run and config.condor.mode:
            decision = _beside_condor(config.condor.mode, now, observation, memory) or decision
    # The upper bound keeps a clock that was set back from stretching the wait.
    waiting = 0 < memory.retries.not_before - now <= LONGEST_BACKOFF
    if decision.run and waiting and observation.sighting.running is False and not memory.starting:
        return Decision(False, "retry", f"waiting to try again: {memory.retries.why}", memory.retries.not_before)
    return decision


def _wished(now: float, schedule: Schedule, memory: Memory) -> Decision:
    if memory.order:
        decision = _ordered(memory.order, now, schedule)
        return replace(decision, until=memory.order.until) if is_held_for_swap(memory) else decision
    decision = _scheduled(now, schedule, memory.rebooted_at)
    # Only for the edge that it was decided for, in case the schedule has changed since.
    if decision.run and decision.until is not None and decision.until == memory.rest_until:
        edge = moment(decision.until, now, schedule.zone)
        reason = f"stopped after the last checkpoint before {edge}{_at_rate(now, schedule)}"
        return Decision(False, "checkpoint", reason, schedule.next_opening(now))
    return decision


def _unless_in_the_way(decision: Decision, memory: Memory) -> Decision:
    """Where it would be stopped anyway, that longer-lasting reason is the one to give."""
    if decision.run and memory.pause:
        return _paused(memory.pause)
    if decision.run and memory.giving_way:
        return Decision(False, "giving_way", f"giving way: {memory.giving_way.why}", memory.giving_way.until)
    return decision


def _beside_condor(mode: CondorMode, now: float, observation: Observation, memory: Memory) -> Decision | None:
    if production := memory.production:
        if production.until is None:
            return Decision(False, "production", f"waiting for HTCondor's {production.why}")
        return Decision(False, "production", f"a quiet time after HTCondor's {production.why}", production.until)
    startd, is_running = memory.startd, observation.sighting.running
    if startd and startd.state == "unknown" and not (is_running and 0 <= now - startd.since < _BLIND_SECONDS):
        return Decision(False, "startd", f"cannot tell whether HTCondor has jobs here: {startd.problem}")
    # A startd that comes back in mid-run is sent off again, and matters only if it gets a claim first.
    is_gone = startd and startd.state in ("off", "absent")
    if mode == "exclusive" and not is_running and not is_gone and not memory.retries.lacks_set_up:
        return Decision(False, "startd", "waiting for HTCondor's startd to leave")
    return None


def order_ends(order: Order, schedule: Schedule) -> float | None:
    return schedule.next_opening(order.since) if order.until is None else order.until


def _held(hold: Hold, now: float, schedule: Schedule) -> Decision:
    why = hold.why.rstrip(".") or "fah-stop --hold"
    since = moment(hold.since, now, schedule.zone)
    return Decision(False, "hold", f"on hold since {since} ({why}); run fah-start to resume")


def _paused(pause: Pause) -> Decision:
    if pause.until is None:
        return Decision(False, "safety", f"{pause.why}; reboot, or mend it and run fah-start")
    sooner = f"; it resumes sooner if {size(pause.needs_bytes)} becomes available" if pause.needs_bytes else ""
    return Decision(False, "safety", f"safety stop: {pause.why}{sooner}", pause.until)


def _ordered(order: Order, now: float, schedule: Schedule) -> Decision:
    until = order_ends(order, schedule)
    if until is not None:
        is_open, edge = schedule.state_at(until)
        if is_open == order.run:  # the schedule takes over without a change
            until = edge
    since = moment(order.since, now, schedule.zone)
    if order.run:
        who = f"started by hand {since}, which is a forced run" if order.by_hand else f"forced run since {since}"
        return Decision(True, "forced", who + _at_rate(now, schedule), until)
    who = f"stopped by hand {since}" if order.by_hand else f"manual stop (fah-stop) since {since}"
    return Decision(False, "manual_stop", f"{who}; run fah-start to resume", until)


def _scheduled(now: float, schedule: Schedule, rebooted_at: float | None) -> Decision:
    is_open, edge = schedule.state_at(now)
    if is_open and rebooted_at is not None:
        reason = "waiting after a reboot (on_boot: wait); run fah-start to resume"
        return Decision(False, "reboot", reason, schedule.next_opening(now))
    side = "inside" if is_open else "outside"
    return Decision(is_open, "schedule", f"{side} the window{_at_rate(now, schedule)}", edge)


def _at_rate(now: float, schedule: Schedule) -> str:
    rate = schedule.rate_at(now)
    if not rate or not schedule.tariff:
        return ""
    if rate.period is None:
        return ", with no price from the feed"
    return f", {rate.period} at {per_kwh(rate.price, schedule.tariff.currency)}"
