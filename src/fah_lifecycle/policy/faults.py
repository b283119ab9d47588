"""What is wrong with a host just now, and which of that is news."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from fah_lifecycle.config.model import FaultKind
from fah_lifecycle.policy.client.alarms import blockers, missing
from fah_lifecycle.policy.client.state import CLIENT_START_SECONDS, ClientState
from fah_lifecycle.policy.memory import Event
from fah_lifecycle.policy.sample import GpuReading
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.schedule.spans import DAY, Span

_KEPT_MISHAPS = 200
_UNWANTED_STOPS = ("retry", "safety", "reboot", "startd")


class Signs(NamedTuple):
    """None is what could not be seen."""

    situation: Situation
    cores: int = 0
    gpus: GpuReading | None = None
    client: ClientState | None = None
    finished: Sequence[Event] | None = None  # the latest units, oldest first

    @property
    def mishaps(self) -> list[Event]:
        events = (*self.situation.memory.events, *(self.finished or ()))
        return [event for event in events if event.kind in ("recovery", "lost_unit")]


# These two are stored: add fields with defaults, never rename one.
class Fault(Struct, frozen=True):
    kind: FaultKind
    text: str
    since: float
    is_raised: bool = False  # it has lasted long enough to tell of
    told: tuple[str, ...] = ()  # the targets that have been posted word of it


class Faults(Struct, frozen=True):
    by_key: dict[str, Fault] = {}
    heard: tuple[float, ...] = ()  # when the mishaps happened that are no longer news

    @property
    def raised(self) -> dict[str, Fault]:
        return {key: fault for key, fault in self.by_key.items() if fault.is_raised}


def review(known: Faults, signs: Signs) -> Faults:
    now, patience = signs.situation.now, signs.situation.config.alerts.patience
    faults = {key: fault for key, fault in known.by_key.items() if _is_out_of_sight(fault, signs)}
    for key, kind, text in _present(known, signs):
        fault = known.by_key.get(key) or Fault(kind, text, now)
        is_raised = fault.is_raised or kind not in ("dear", "idle") or now - fault.since >= patience
        faults[key] = replace(fault, text=text, since=min(fault.since, now), is_raised=is_raised)
    heard = dict.fromkeys((*known.heard, *(event.at for event in signs.mishaps)))
    return Faults(faults, tuple(heard)[-_KEPT_MISHAPS:])


def _is_out_of_sight(fault: Fault, signs: Signs) -> bool:
    """Then it stays as it was."""
    if fault.kind == "lost_gpu":
        # NVML forgets a card that is absent from a start. The client, once it is up, still misses it.
        is_starting = signs.situation.now - signs.situation.observation.sighting.started_at < CLIENT_START_SECONDS
        return bool(signs.gpus and signs.gpus.problem) or (not signs.client and (is_starting or not signs.gpus))
    return fault.kind == "lost_unit" and signs.finished is None


def _present(known: Faults, signs: Signs) -> Iterator[tuple[str, FaultKind, str]]:
    situation = signs.situation
    checks: dict[FaultKind, str] = {
        "hold": situation.decision.reason if situation.decision.cause == "hold" else "",
        "recovery": _recovery(known, signs),
        "lost_gpu": _lost_gpus(signs),
        "dear": _dear(situation),
        "idle": _idle(signs),
    }
    yield from ((kind, kind, text) for kind, text in checks.items() if text)
    # A loss stands until a unit is credited after it. One that is old when first seen is no news.
    credited_at = max((event.at for event in signs.finished or () if event.kind == "unit"), default=0)
    for event in signs.finished or ():
        is_news = event.at not in known.heard and situation.now - event.at < DAY
        if event.kind == "lost_unit" and (is_news or (event.reason in known.by_key and event.at > credited_at)):
            yield event.reason, "lost_unit", event.reason


def _recovery(known: Faults, signs: Signs) -> str:
    """Several in quick succession are one fault, which lasts until it folds again or is not meant to."""
    situation, standing = signs.situation, known.by_key.get("recovery")
    last = next((event for event in reversed(signs.mishaps) if event.kind == "recovery"), None)
    if last and (last.at not in known.heard or abs(situation.now - last.at) < situation.config.alerts.patience):
        return last.reason
    return standing.text if standing and (situation.decision.cause == "hold" or _idle(signs)) else ""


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
