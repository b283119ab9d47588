"""Sharing a host with HTCondor: when its startd should be off, and when folding is in production's way."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from fah_lifecycle.config.model import Condor
from fah_lifecycle.policy.memory import Memory, Pause, StartdSeen, StartdState, Switch, noted
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.schedule.spans import MINUTE

Command = Literal["off", "graceful", "fast", "on"]

_NAMED_CLAIMS = 4
_RETRY_SECONDS = (5, 15, 60, 300)
_VACATE_SECONDS = 10 * MINUTE  # HTCondor's own default


class ProductionClaim(NamedTuple):
    label: str
    gpus: tuple[str, ...] = ()


class Reading(NamedTuple):
    state: StartdState
    claims: tuple[ProductionClaim, ...] = ()
    has_gpus: bool = False  # as resources that a job can claim
    problem: str = ""
    gpus: frozenset[str] = frozenset()  # their names


def is_same_gpu(one: str, other: str) -> bool:
    """HTCondor cuts a UUID short, and the client leaves its prefix out."""
    one, other = (name.lower().removeprefix("gpu-") for name in (one, other))
    return one == other or (min(len(one), len(other)) >= 8 and (one.startswith(other) or other.startswith(one)))


def _is_in_the_way(claim: ProductionClaim, settings: Condor, reading: Reading) -> bool:
    uses = settings.uses or (("gpus",) if reading.has_gpus else ("cpus",))
    if settings.mode == "exclusive" or "cpus" in uses or not reading.has_gpus:
        return True
    return any(used == "gpus" or is_same_gpu(used, gpu) for gpu in claim.gpus for used in uses)


def _named(claims: list[ProductionClaim]) -> tuple[str, ...]:
    labels = sorted({claim.label for claim in claims})
    more = len(labels) - _NAMED_CLAIMS
    return (*labels[:_NAMED_CLAIMS], *[f"{more} more"] * (more > 0))


def take_in(memory: Memory, settings: Condor, reading: Reading, now: float) -> Memory:
    before, production = memory.startd, memory.production
    since = before.since if before and before.state == reading.state else now
    if reading.state == "unknown":
        return replace(memory, startd=StartdSeen("unknown", since, problem=reading.problem))
    names = (name for name in settings.uses if name not in ("cpus", "gpus"))
    if reading.gpus and (strays := [n for n in names if not any(is_same_gpu(n, gpu) for gpu in reading.gpus)]):
        cure = f"Use one of {', '.join(sorted(reading.gpus))}; until then, any GPU counts."
        reading = reading._replace(problem=f"condor.uses names {strays[0]}, which HTCondor does not have. {cure}")
        settings = replace(settings, uses=(*settings.uses, "gpus"))
    if blocking := [claim for claim in reading.claims if _is_in_the_way(claim, settings, reading)]:
        production = Pause(", ".join(_named(blocking)))
    elif production and production.until is None:
        production = None if settings.mode == "exclusive" else Pause(production.why, now + settings.quiet)
    seen = StartdSeen(reading.state, since, _named(list(reading.claims)), reading.problem)
    return replace(memory, startd=seen, production=production)


def wants_off(situation: Situation) -> bool:
    settings, decision, now = situation.config.condor, situation.decision, situation.now
    if settings.mode == "window":
        is_open, edge = situation.config.schedule.state_at(now)
        return not is_open or (edge is not None and edge - now <= settings.lead)
    if settings.mode != "exclusive" or situation.memory.errand:
        return bool(settings.mode == "exclusive" and situation.memory.switch)
    if situation.memory.retries.lacks_set_up and not situation.running:
        return False
    if situation.running or decision.run or decision.cause in ("production", "startd", "retry"):
        return situation.running is not None or bool(situation.memory.switch)
    return decision.cause == "schedule" and decision.until is not None and decision.until - now <= settings.lead


def next_command(situation: Situation) -> tuple[Command | None, Memory]:
    """Exit 0 from the tools means only "sent", so a command stays due until its effect is seen."""
    memory, now, deadline = situation.memory, situation.now, situation.config.condor.deadline
    switch, state = memory.switch, memory.startd.state if memory.startd else "unknown"
    if state == "unknown" or memory.leaving or not situation.config.usable:
        return None, memory

    def ask(command: Command) -> tuple[Command | None, Memory]:
        tries = switch.tries if switch and switch.asked == command else 0
        if switch and tries and 0 <= now - switch.asked_at < _RETRY_SECONDS[min(tries, len(_RETRY_SECONDS)) - 1]:
            return None, memory
        since = switch.since if switch and state == "stopping" and switch.asked != "on" else now
        return command, replace(memory, switch=Switch(since, command, now, tries + 1))

    def settled(as_: Switch | None) -> tuple[None, Memory]:
        return None, noted(replace(memory, switch=as_), "condor", "")

    if switch and switch.was_denied and (state != "on" or not wants_off(situation)):
        return settled(None)
    if wants_off(situation):
        if state == "on" or (switch and switch.asked == "on" and state != "absent"):
            return ask("graceful" if deadline == 0 else "off")
        # Nothing but -fast hurries an off that is peaceful.
        if (
            switch
            and state == "stopping"
            and deadline is not None
            and now - switch.since >= (deadline or _VACATE_SECONDS)
        ):
            return ask("fast")
        return settled(switch and replace(switch, tries=0))
    if not switch:
        return None, memory
    if state == "absent" or (state == "on" and switch.asked == "on"):  # a new master starts the startd by itself
        return settled(None)
    if state == "stopping" and switch.asked == "on" and not memory.notes.get("condor"):
        return None, memory  # it cannot be called back: it comes again once its last job has ended
    return ask("on")


def is_unconfirmed(memory: Memory) -> bool:
    """Whether a command has yet to show its effect."""
    if not memory.switch or not memory.startd:
        return False
    return memory.startd.state != "stopping" and (memory.switch.asked == "on" or memory.startd.state == "on")
