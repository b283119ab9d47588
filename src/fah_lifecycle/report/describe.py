"""Puts a situation into words and into a Status."""

from collections.abc import Sequence

from msgspec import convert

from fah_lifecycle.config.doubts import doubts
from fah_lifecycle.policy.budget import RESTART_PERIOD
from fah_lifecycle.policy.client.state import ClientState
from fah_lifecycle.policy.memory import Memory
from fah_lifecycle.policy.model import Limits
from fah_lifecycle.policy.sample import Gpu, Process, Traits
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.report.client import describe_units
from fah_lifecycle.report.schedule import workload_name
from fah_lifecycle.report.status import CondorStatus, CoreStatus, DaemonStatus, GpuStatus, RunStatus, Status, state_word
from fah_lifecycle.schedule.spans import DAY
from fah_lifecycle.words import iso, moment


def headline(situation: Situation) -> str:
    return _with_reason(state_word(situation.running, situation.decision.run), situation)


def intention(situation: Situation) -> str:
    """What a dry run says."""
    if situation.decision.run:
        return _with_reason("Would keep running" if situation.running else "Would start and run", situation)
    return _with_reason("Would stay stopped" if situation.running is False else "Would stop", situation)


def _with_reason(state: str, situation: Situation) -> str:
    decision = situation.decision
    if decision.until is not None:
        state += f" until {moment(decision.until, situation.now, situation.config.schedule.zone)}"
    return f"{state}: {decision.reason}"


def describe(
    situation: Situation,
    cores: list[CoreStatus],
    gpus: Sequence[Gpu],
    client: ClientState | None,
    warnings: list[str],
    daemon: DaemonStatus | None,
) -> Status:
    schedule, decision, memory = situation.config.schedule, situation.decision, situation.memory
    observation, sighting = situation.observation, situation.observation.sighting
    rate = schedule.rate_at(situation.now)
    busy = "; a stop is under way" if memory.stopping else "; a start is under way" if memory.starting else ""
    own = [sighting.problem, *sighting.warnings, *memory.notes.values(), *doubts(situation.config, situation.now)]
    if recent := [at for at in memory.retries.restarts if situation.now - at < RESTART_PERIOD and not memory.hold]:
        spent = f"{len(recent)} of {situation.config.watchdog.max_restarts} restarts are spent"
        own.append(
            f"{spent}; the last was {moment(recent[-1], situation.now, schedule.zone)}: {memory.retries.restart_why}"
        )
    if (changed := memory.client_changed_at) and situation.now - changed < 7 * DAY:
        cure = "Link it to your account again, and mount a fixed /etc/machine-id."
        when = moment(changed, situation.now, schedule.zone)
        own.append(f"the client's machine id changed ({when}), so it abandoned any units that it had. {cure}")
    if situation.config.condor.mode and memory.startd:
        own.append(memory.startd.problem)
    if memory.switch and not situation.config.condor.mode:
        own.append("we turned HTCondor's startd off, and it is not back yet. If it stays so, run `sudo fah install`.")
    if observation.workload != situation.config.workload:
        own.append("the config's workload has changed; the change applies from the next start")
    return Status(
        time=iso(situation.now, schedule.zone),
        running=situation.running,
        wanted=decision.run,
        cause=decision.cause,
        reason=decision.reason + busy,
        until=None if decision.until is None else iso(decision.until, schedule.zone),
        next_run=_next_run(situation),
        period=rate.period if rate else None,
        price=rate.price if rate else None,
        currency=schedule.currency,
        workload=workload_name(observation.workload),
        cores=cores,
        gpus=[convert(gpu, GpuStatus, from_attributes=True) for gpu in gpus],
        units=describe_units(client, cores, situation) if client else [],
        client_version=client.version if client else None,
        finishing=_finishing(memory),
        swap=memory.swap.phase if memory.swap else None,
        condor=_condor(situation),
        daemon=daemon,
        warnings=[warning for warning in (*own, *warnings) if warning],
    )


def _condor(situation: Situation) -> CondorStatus | None:
    mode, seen, switch = situation.config.condor.mode, situation.memory.startd, situation.memory.switch
    state = seen.state if seen else "unknown"
    return mode and CondorStatus(mode, state, bool(switch) and state in ("off", "stopping"), seen.jobs if seen else ())


def _finishing(memory: Memory) -> str | None:
    if memory.swap and memory.swap.phase == "draining":
        return "swap"
    if memory.drain:
        return "stop"
    return "auto" if any(claim.until and not claim.overruled for claim in memory.claims.values()) else None


def describe_core(core: Process, traits: Traits, limits: Limits, gpus: Sequence[Gpu]) -> CoreStatus:
    # Some drivers list no processes. The client names the card too, without NVML's prefix.
    card = next((gpu for gpu in gpus if core.pid in gpu.pids or gpu.uuid == f"GPU-{traits.gpu_uuid}"), None)
    return CoreStatus(
        core.pid,
        core.name,
        core.threads,
        core.rss_bytes,
        limits.threads,
        limits.rss_bytes,
        card.pci_address if card else None,
        traits.unit or None,
    )


def _next_run(situation: Situation) -> RunStatus | None:
    schedule, decision = situation.config.schedule, situation.decision
    start = schedule.next_opening(decision.until) if decision.run and decision.until else decision.until
    if start is None:
        return None
    is_open, end = schedule.state_at(start)
    return RunStatus(iso(start, schedule.zone), iso(end, schedule.zone) if is_open and end else None)
