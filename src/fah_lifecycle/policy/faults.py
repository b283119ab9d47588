"""What is wrong with a host just now, and which of that is news."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from fah_lifecycle.config.model import FaultKind
from fah_lifecycle.policy.client.alarms import blockers, missing
from fah_lifecycle.policy.client.state import CLIENT_START_SECONDS, ClientState
from fah_lifecycle.policy.memory import Event
from fah_lifecycle.policy.sample import GpuReading
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.schedule.spans import DAY, Span

_UNWANTED_STOPS = ("retry", "safety", "reboot", "startd")


class Signs(NamedTuple):
    """None is what could not be seen."""

    situation: Situation
    cores: int = 0
    last_recovery: Event | None = None
    gpus: GpuReading | None = None
    client: ClientState | None = None
    finished: Sequence[Event] | None = None  # the latest units, oldest first


class Fault(Struct, frozen=True):
    """A stored format: add fields with defaults, never rename one."""

    kind: FaultKind
    text: str
    since: float
    is_raised: bool = False  # it has lasted long enough to tell of


Faults = dict[str, Fault]


def review(known: Faults, known_recovery: Event | None, signs: Signs) -> tuple[Faults, list[Fault], list[Fault]]:
    """The faults to remember, those that are raised now, and those that have cleared."""
    now, patience = signs.situation.now, signs.situation.config.alerts.patience
    faults = {key: fault for key, fault in known.items() if _is_out_of_sight(fault, signs)}
    for key, kind, text in _present(known, known_recovery, signs):
        since = min(known[key].since, now) if key in known else now
        has_lasted = kind not in ("dear", "idle") or now - since >= patience
        faults[key] = Fault(kind, text, since, has_lasted or (key in known and known[key].is_raised))
    was, told = ({key for key, fault in each.items() if fault.is_raised} for each in (known, faults))
    return faults, [faults[key] for key in sorted(told - was)], [known[key] for key in sorted(was - told)]


def _is_out_of_sight(fault: Fault, signs: Signs) -> bool:
    """Then it stays as it was."""
    if fault.kind == "lost_gpu":
        # NVML forgets a card that is absent from a start. The client, once it is up, still misses it.
        is_starting = signs.situation.now - signs.situation.observation.sighting.started_at < CLIENT_START_SECONDS
        return bool(signs.gpus and signs.gpus.problem) or (not signs.client and (is_starting or not signs.gpus))
    return fault.kind == "lost_unit" and signs.finished is None


def _present(known: Faults, known_recovery: Event | None, signs: Signs) -> Iterator[tuple[str, FaultKind, str]]:
    situation = signs.situation
    checks: dict[FaultKind, str] = {
        "hold": situation.decision.reason if situation.decision.cause == "hold" else "",
        "recovery": _recovery(known, known_recovery, signs),
        "lost_gpu": _lost_gpus(signs),
        "dear": _dear(situation),
        "idle": _idle(signs),
    }
    yield from ((kind, kind, text) for kind, text in checks.items() if text)
    for event in reversed(signs.finished or ()):
        # Each stands until a unit is credited again. One that is old when first seen is no news.
        if event.kind != "lost_unit" or (event.reason not in known and situation.now - event.at > DAY):
            break
        yield event.reason, "lost_unit", event.reason


def _recovery(known: Faults, known_recovery: Event | None, signs: Signs) -> str:
    """Several in quick succession are one fault, which lasts until it folds again or is not meant to."""
    situation, last = signs.situation, signs.last_recovery
    if last and (last != known_recovery or abs(situation.now - last.at) < situation.config.alerts.patience):
        return last.reason
    is_unmended = situation.decision.cause == "hold" or _idle(signs)
    return known["recovery"].text if "recovery" in known and is_unmended else ""


def _lost_gpus(signs: Signs) -> str:
    lost = [f"{gpu.label} has left the bus." for gpu in signs.gpus.gpus if gpu.lost] if signs.gpus else []
    return " ".join(lost or (missing(signs.client) if signs.client and not signs.situation.memory.swap else ()))


def _dear(situation: Situation) -> str:
    """A window that the config opens at any price is no fault."""
    schedule, now, seen = situation.config.schedule, situation.now, situation.memory.seen
    if not seen or not seen.running or schedule.state_at(now)[0] or not schedule.dear(Span(now // 1, now // 1 + 1)):
        return ""
    if situation.running is None:
        return f"last seen running, and it cannot be stopped: {situation.observation.sighting.problem}"
    return situation.decision.reason if situation.decision.run else f"it has not stopped: {situation.decision.reason}"


def _idle(signs: Signs) -> str:
    situation = signs.situation
    decision, memory, sighting = situation.decision, situation.memory, situation.observation.sighting
    if not decision.run:
        return decision.reason if decision.cause in _UNWANTED_STOPS else ""
    if not sighting.running:
        return sighting.problem or "the workload has not started"
    is_meant = memory.swap or memory.drain or any(not claim.overruled for claim in memory.claims.values())
    if (signs.cores and not sighting.is_frozen) or is_meant:
        return ""
    causes = [*sighting.warnings, *(blockers(signs.client, situation) if signs.client else ())]
    return " ".join(causes) or "the workload runs, but no core does"
