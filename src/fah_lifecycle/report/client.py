"""The client's part of the status."""

from fah_lifecycle.policy.client.state import ClientState, Unit
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.report.status import CoreStatus, UnitStatus
from fah_lifecycle.words import iso


def describe_units(client: ClientState, cores: list[CoreStatus], situation: Situation) -> list[UnitStatus]:
    # By the -dir on a core's command line. The client's own `pid` is from inside the container.
    core_of = {core.unit: core for core in cores}
    names = {card.id: card.description for card in client.cards}

    def due(unit: Unit, seconds: float | None) -> str | None:
        return iso(unit.assigned_at + seconds, situation.config.schedule.zone) if unit.assigned_at and seconds else None

    return [
        UnitStatus(
            id=unit.id,
            progress=unit.progress,
            state=unit.state,
            running=unit.running_since is not None,
            pause_reason=unit.pause_reason or None,
            group=unit.group,
            gpus=list(unit.gpus),
            gpu_name=names.get(unit.slot),
            project=unit.project,
            seconds_left=unit.eta_seconds,
            ppd=unit.ppd if unit.running_since else None,  # the client's figure goes stale in a pause
            timeout=due(unit, unit.timeout),
            deadline=due(unit, unit.deadline),
            core=core_of.get(unit.id),
        )
        for unit in client.units
    ]
