"""Looks at the host. Changes nothing."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fah_lifecycle.config.model import (
    CommandSpec,
    ComposeSpec,
    Config,
    UnitSpec,
    WorkloadSpec,
)
from fah_lifecycle.errors import HostError
from fah_lifecycle.host import procs
from fah_lifecycle.host.systemd import Systemd, has_systemd
from fah_lifecycle.host.workload import Workload
from fah_lifecycle.policy.learn import is_foreign_ending, is_foreign_start
from fah_lifecycle.policy.memory import Memory
from fah_lifecycle.policy.observation import Ending, Observation, Sighting

if TYPE_CHECKING:
    from fah_lifecycle.host.compose_file import ComposeFile


class Observer:
    def __init__(
        self, state_dir: Path, clock: Callable[[], float], *, read_only: bool = False, polling: bool = False
    ) -> None:
        self.systemd = Systemd()
        self._state_dir = state_dir
        self._clock = clock
        self._read_only = read_only
        self._polling = polling
        self._workloads: dict[WorkloadSpec, Workload] = {}
        self._files: dict[ComposeSpec, ComposeFile] = {}

    def workload(self, spec: WorkloadSpec) -> Workload:
        if spec not in self._workloads:
            self._workloads[spec] = self._adapter(spec)
        return self._workloads[spec]

    def expect_start(self, spec: WorkloadSpec) -> None:
        """A hint, so that Compose can read its file while we load the Docker SDK."""
        if isinstance(spec, ComposeSpec):
            self._compose_file(spec).read_ahead()

    def _compose_file(self, spec: ComposeSpec) -> "ComposeFile":
        from fah_lifecycle.host.compose_file import ComposeFile

        if spec not in self._files:
            self._files[spec] = ComposeFile(spec, self._state_dir, read_only=self._read_only)
        return self._files[spec]

    def _adapter(self, spec: WorkloadSpec) -> Workload:
        # Imported here because the Docker SDK alone takes longer to load than the rest of a command.
        match spec:
            case CommandSpec():
                from fah_lifecycle.host.command import CommandWorkload

                return CommandWorkload(spec, self._state_dir, self._clock)
            case UnitSpec():
                from fah_lifecycle.host.unit import UnitWorkload

                return UnitWorkload(spec, self.systemd)
            case ComposeSpec():
                from fah_lifecycle.host.compose import ComposeWorkload

                may_wake = not (self._polling or self._read_only)
                return ComposeWorkload(spec, self._state_dir, self.systemd, self._compose_file(spec), may_wake=may_wake)

    def observe(self, config: Config, memory: Memory) -> Observation:
        seen = memory.seen if memory.boot_id == procs.boot_id() else None
        # A workload that was running when the config changed to another is ours until it ends.
        if seen and seen.running and seen.workload != config.workload:
            earlier = self._observe(seen.workload, memory)
            if earlier.sighting.running is not None:
                return earlier
        return self._observe(config.workload, memory)

    def _observe(self, spec: WorkloadSpec, memory: Memory) -> Observation:
        same_boot = memory.boot_id == procs.boot_id()
        seen = memory.seen if same_boot and memory.seen and memory.seen.workload == spec else None
        # Before the look: an owner that dies after it may have done more than we saw.
        leases = (lease for lease in (memory.starting, memory.stopping, memory.errand and memory.errand.lease) if lease)
        live = frozenset(lease for lease in leases if procs.is_alive(lease.pid, lease.pid_started))
        workload = self.workload(spec)
        by_hand, ending = False, None
        try:
            sighting = workload.look(seen)
            if is_foreign_start(memory if same_boot else Memory(), sighting):
                by_hand = not workload.started_by_policy(sighting) and self._is_after_boot(sighting, memory)
            if seen and is_foreign_ending(memory, spec, sighting):
                ending = workload.ending(seen, sighting)
                if not isinstance(spec, CommandSpec) and self._is_part_of_shutdown(ending):
                    ending = Ending("interrupted")
        except HostError as error:
            sighting = Sighting(running=None, problem=str(error))
        return Observation(
            workload=spec,
            sighting=sighting,
            boot_id=procs.boot_id(),
            booted_at=0 if same_boot else self._clock() - procs.seconds_since_boot(),
            monotonic=time.monotonic(),
            available_bytes=procs.available_bytes() if memory.pause else None,
            live_leases=live,
            started_by_hand=by_hand,
            ending=ending,
        )

    def _is_after_boot(self, sighting: Sighting, memory: Memory) -> bool:
        if has_systemd():
            with suppress(HostError):
                finished = self.systemd.boot_finished_at()
                return finished is not None and sighting.started_at > finished
        return memory.boot_id in ("", procs.boot_id())

    def _is_part_of_shutdown(self, ending: Ending) -> bool:
        with suppress(HostError):
            began = self.systemd.shutdown_began_at() if has_systemd() else None
            return began is not None and (ending.at is None or ending.at >= began)
        return False
