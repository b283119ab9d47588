"""The commands that work through the client: swaps, a drain, and waiting for cores."""

import time
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from fah_lifecycle.control.commands import carry_out
from fah_lifecycle.control.reconcile import Reconciler, new_lease
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.control.tender import Visit, visit
from fah_lifecycle.errors import HostError, InputError
from fah_lifecycle.host import procs
from fah_lifecycle.host.client import open_client
from fah_lifecycle.policy.client.alarms import blockers
from fah_lifecycle.policy.client.state import ClientState
from fah_lifecycle.policy.memory import Errand, Memory, Swap
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.words import length, quoted

WAIT_SECONDS = 60
_ERRAND_SECONDS = 45
_POLL_SECONDS = 1
_DETECTION_SECONDS = 5

Goal = Literal["begin", "end", "abort", "repair"]


def require_client(source: ConfigSource) -> str:
    if not (url := source.current().client_url):
        raise InputError("this works through the client, and the config names none", "Set client.url.")
    return url


def require_answer(source: ConfigSource) -> ClientState:
    try:
        with open_client(require_client(source)) as session:
            return session.state
    except HostError as error:
        raise HostError(
            f"cannot finish the units: {error.cause}", f"{error.cure} Plain fah-stop needs no client."
        ) from None


def is_due(goal: Goal, swap: Swap | None) -> bool:
    """False if it is already so. Raises HostError if it is out of turn."""
    phase = swap.phase if swap and swap.phase != "confirming" else None
    if goal == "end" and phase == "draining":
        raise HostError("the units are not finished yet", "Follow them with `fah swap begin`, or run `fah swap abort`.")
    if goal == "repair" and phase:
        raise HostError("a swap is under way", "Run `fah swap end` or `fah swap abort`.")
    if goal == "end" and not swap:
        raise HostError("no swap was begun", "If the cards are already changed, run `fah swap repair`.")
    return {"begin": phase != "ready", "repair": True}.get(goal, phase is not None)


def run_errand(reconciler: Reconciler, goal: Goal, *, force: bool = False, dump: tuple[str, ...] = ()) -> ClientState:
    """Runs the client if need be, edits it, and returns the state that it was left in."""
    config = reconciler.source.current()
    # If we die, the errand lapses and the workload goes back to what the schedule wants.
    lease = new_lease(reconciler.observer.workload(config.workload).prepare_seconds + 20 * _ERRAND_SECONDS)

    def set_out(memory: Memory, now: float) -> Memory:
        if memory.errand:
            raise HostError(
                f"`fah swap {memory.errand.goal}` is running as process {memory.errand.lease.pid}", "Wait for it."
            )
        return replace(memory, errand=Errand(goal, lease, force, dump), retries=replace(memory.retries, not_before=0))

    try:
        situation = carry_out(reconciler, set_out)
        if not situation.running:
            raise HostError(situation.observation.sighting.problem or f"not started: {situation.decision.reason}")
        deadline, discarded = time.monotonic() + _ERRAND_SECONDS, set[str]()
        while True:
            found = visit(reconciler, deadline - time.monotonic())
            discarded.update(found.discarded)
            if not found.client:
                raise HostError("the workload stopped before the client could be edited", "See `fah status`.")
            if not found.memory.errand:
                break
            if time.monotonic() > deadline:
                raise HostError("the client sees no usable GPU", "Check `nvidia-smi` and `fah doctor`, and try again.")
            time.sleep(_POLL_SECONDS / 2)
        if unknown := set(dump) - discarded:
            raise InputError(
                f"--dump: the client has no unit {quoted(min(unknown))}", "`fah status` gives the whole id."
            )
        return found.client
    finally:
        reconciler.store.update(
            lambda memory: replace(memory, errand=None) if memory.errand and memory.errand.lease == lease else memory
        )
        reconciler.converge()


def _glance(reconciler: Reconciler) -> tuple[Situation, ClientState | None, HostError | None]:
    found: Visit | None = None
    try:
        found, fault = visit(reconciler), None
    except HostError as error:
        fault = error
    return reconciler.converge(), found.client if found else None, fault


def follow_drain(reconciler: Reconciler, show: Callable[[Situation, ClientState], None]) -> Situation:
    """Until the drain is over, or the workload has stopped first. The drain does not depend on this."""
    reached_at = time.monotonic()
    while True:
        situation, client, fault = _glance(reconciler)
        memory = situation.memory
        if not situation.running or not (memory.drain or (memory.swap and memory.swap.phase == "draining")):
            return situation
        if client:
            reached_at = time.monotonic()
            show(situation, client)
        elif fault and time.monotonic() - reached_at > WAIT_SECONDS:
            raise HostError(f"{fault.cause}; the drain goes on when it is back", fault.cure)
        time.sleep(_POLL_SECONDS)


def await_cores(reconciler: Reconciler) -> list[str]:
    """Why not every GPU is folding, after a minute at most. Empty as soon as they are."""
    began = time.monotonic()
    while True:
        situation, client, fault = _glance(reconciler)
        if not situation.running:
            return [situation.observation.sighting.problem or situation.decision.reason]
        waited, reasons = time.monotonic() - began, []
        if client:
            reasons = list(blockers(client, situation))
            idle = _idle(client)
            if not idle and any(unit.running_since for unit in client.units):
                return []
            if reasons and waited > _DETECTION_SECONDS:
                return reasons
            reasons += idle
        else:
            sighting = situation.observation.sighting
            if procs.cores(procs.family(sighting.pid, sighting.cgroup)):
                return []
            reasons = [str(fault)] if fault else []
        if waited > WAIT_SECONDS:
            return reasons or [f"no core has started within {length(WAIT_SECONDS)}. See the client's log."]
        time.sleep(_POLL_SECONDS / 4)


def _idle(client: ClientState) -> list[str]:
    doing = {"ASSIGN": "is waiting for a work server to give it a unit", "DOWNLOAD": "is downloading a unit"}
    found = []
    for group in client.groups:
        for gpu in () if group.paused or group.finish else group.enabled:
            units = [unit for unit in client.units if gpu in unit.gpus]
            if not any(unit.running_since for unit in units):
                why = next((unit.pause_reason or doing.get(unit.state) for unit in units), None)
                found.append(f"{gpu}: {why or 'has no running core'}")
    return found
