"""Looks for the programs that folding gives way to."""

from collections.abc import Callable

from fah_lifecycle.host import procs
from fah_lifecycle.policy.rivals import find_rival
from fah_lifecycle.policy.sample import GpuReading
from fah_lifecycle.policy.situation import Situation


def is_watching(situation: Situation) -> bool:
    """Only while it matters, so that the GPUs can sleep outside the window."""
    settings, decision = situation.config.give_way, situation.decision
    is_wanted = decision.cause == "giving_way" or (decision.run and not situation.memory.errand)
    return is_wanted and bool(settings.gpu or settings.programs)


def spot_rival(situation: Situation, read_gpus: Callable[[], GpuReading]) -> str | None:
    settings, sighting = situation.config.give_way, situation.observation.sighting
    users = {pid for gpu in read_gpus().gpus for pid in gpu.busy_pids} if settings.gpu else set()
    everyone = procs.all_processes() if settings.programs else []
    ours = {member.pid for member in procs.family(sighting.pid, sighting.cgroup)}
    on_gpu = [found for pid in users - ours if (found := procs.process(pid))]
    return find_rival(settings, on_gpu, [process for process in everyone if process.pid not in ours])
