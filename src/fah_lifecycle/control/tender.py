"""Visits the client: reads it, records what follows, and makes the requests. Never on the path of a stop."""

import logging
import os
import time
from contextlib import ExitStack
from typing import NamedTuple

from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.errors import HostError
from fah_lifecycle.host import cores as core_files
from fah_lifecycle.host import procs
from fah_lifecycle.host.client import ClientTooOld, Session, open_client
from fah_lifecycle.policy.client.checkpoints import EARLIEST_SECONDS, CoreLog
from fah_lifecycle.policy.client.requests import Plan, Settings
from fah_lifecycle.policy.client.state import ClientState
from fah_lifecycle.policy.client.tending import tend
from fah_lifecycle.policy.memory import Memory
from fah_lifecycle.policy.situation import Situation

log = logging.getLogger(__name__)

_ROUNDS = 6


class Visit(NamedTuple):
    memory: Memory
    client: ClientState | None = None  # None if there was no client to visit
    look_at: float | None = None
    discarded: tuple[str, ...] = ()


def visit(reconciler: Reconciler, patience: float = 0) -> Visit:
    """Raises HostError if the client cannot be reached within `patience` seconds."""
    deadline = time.monotonic() + patience
    discarded: tuple[str, ...] = ()
    for _ in range(_ROUNDS):
        while True:
            try:
                found, is_settled = _round(reconciler)
                break
            except HostError as error:
                if isinstance(error, ClientTooOld) or time.monotonic() >= deadline:
                    raise
                time.sleep(0.05)  # short, to catch a starting client before it has been given work
        discarded += found.discarded
        if is_settled:
            return found._replace(discarded=discarded)
    raise HostError("the client keeps undoing our requests", "Look for another program that controls it.")


def _round(reconciler: Reconciler) -> tuple[Visit, bool]:
    plan = Plan(Memory())
    session: Session | None = None

    # Inside the look, so that the plan is thrown away if anyone has recorded anything since the client was read.
    def make_plan(situation: Situation) -> Memory:
        nonlocal plan, session
        config, memory = situation.config, situation.memory
        plan, session = Plan(memory), None
        is_anothers = memory.errand and memory.errand.lease.pid != os.getpid()
        if situation.running and config.client_url and not is_anothers:
            session = stack.enter_context(open_client(config.client_url))
            is_new = config.finish_auto and not memory.lengths and not memory.errand
            finished = session.finished_units() if is_new else None
            history = [unit for unit in finished or () if unit.result == "credited"]
            plan = tend(situation, session.state, _core_logs(situation), history)
        return plan.memory

    with ExitStack() as stack:
        reconciler.look(claim=make_plan)
        if not session:
            return Visit(plan.memory), True
        client = session.state
        for unit_id in plan.dumps:
            session.dump(unit_id)
            log.info("discarded unit %s", unit_id)
        if plan.changes:
            session.configure(plan.changes)
            for group in client.groups:
                if group.name in plan.changes:
                    log.info("%s: %s", group.label, _in_words(plan.changes[group.name]))
        return Visit(plan.memory, client, plan.look_at, plan.dumps), not plan.changes and not plan.dumps


def _core_logs(situation: Situation) -> dict[str, CoreLog]:
    sighting, edge = situation.observation.sighting, situation.decision.until
    if not situation.config.stop_at_checkpoint or edge is None or edge - situation.now > EARLIEST_SECONDS:
        return {}
    return {
        traits.unit: core_files.log_of(core, traits.unit)
        for core in procs.cores(procs.family(sighting.pid, sighting.cgroup))
        if (traits := core_files.traits_of(core)) and traits.unit
    }


def _in_words(settings: Settings) -> str:
    words = []
    if (gpus := settings.get("gpus")) is not None:
        words.append(f"its GPUs are now {', '.join(gpu for gpu in gpus if gpus[gpu]['enabled']) or 'none'}")
    if settings.get("paused"):
        words.append("paused")
    elif "finish" in settings:
        words.append("takes no new unit" if settings["finish"] else "takes new units again")
    return "; ".join(words)
