"""A workload that is a systemd service, such as the native fah-client.service."""

from fah_lifecycle.config.model import MIN_GRACE_SECONDS, UnitSpec
from fah_lifecycle.errors import HostError
from fah_lifecycle.host.systemd import Systemd
from fah_lifecycle.host.workload import Progress, Workload
from fah_lifecycle.policy.memory import Seen
from fah_lifecycle.policy.observation import Ending, Sighting

_LONGEST_GRACE = 900  # how long we wait for a unit whose own limit is longer, or `infinity`


class UnitWorkload(Workload):
    def __init__(self, spec: UnitSpec, systemd: Systemd) -> None:
        self._name = spec.name
        self._systemd = systemd

    def look(self, seen: Seen | None) -> Sighting:
        unit = self._systemd.state(self._name)
        if unit.active in ("inactive", "failed"):
            return Sighting(running=False)
        (invocation,) = self._systemd.properties(unit, "Unit", "InvocationID")
        started, pid, cgroup, timeout = self._systemd.properties(
            unit, "Service", "ExecMainStartTimestamp", "MainPID", "ControlGroup", "TimeoutStopUSec"
        )
        if not invocation:  # it ended between our calls
            return Sighting(running=False)
        if unit.active == "activating":  # ExecStartPre= runs before there is a main process
            (started,) = self._systemd.properties(unit, "Unit", "InactiveExitTimestamp")
        grace = min(timeout / 1e6, _LONGEST_GRACE)
        short_grace = (
            f"{self._name} is killed {grace:.0f} s after a stop, too soon for a hung core to keep its unit. "
            f"Set TimeoutStopSec={MIN_GRACE_SECONDS} with `systemctl edit {self._name}`."
        )
        return Sighting(
            running=True,
            run_id=bytes(invocation).hex(),
            started_at=started / 1e6,
            pid=pid or None,
            cgroup=cgroup or None,
            grace_seconds=grace,
            warnings=(short_grace,) if grace < MIN_GRACE_SECONDS else (),
        )

    def _service(self, name: str) -> object:
        return self._systemd.properties(self._systemd.state(self._name), "Service", name)[0]

    def started_by_policy(self, sighting: Sighting) -> bool:
        return self._service("NRestarts") != 0  # a start by hand resets the count

    def ending(self, seen: Seen, sighting: Sighting) -> Ending:
        # systemd keeps no record of who ended a unit, only of how. "timeout": it was asked, and took too long.
        result, at = self._service("Result"), self._systemd.timestamp(self._name, "ActiveExitTimestamp")
        if result in ("success", "timeout") or (
            result == "exit-code" and self._service("ExecMainStatus") in (130, 143)
        ):
            return Ending("by_hand", at)
        return Ending("crashed", at, f"{self._name} failed ({result})")

    def prepare(self, progress: Progress, *, recreate: bool) -> list[str]:
        unit = self._systemd.state(self._name)
        if not unit.exists:
            raise HostError(f"there is no {self._name}", "Install the client, or correct workload.unit.")
        if unit.active == "failed":
            self._systemd.reset_failed(self._name)  # or its start limit may refuse us
        return []

    def start(self) -> None:
        self._systemd.ask("Start", self._name)
        if self._systemd.settle(self._name, 90).active != "active":
            raise HostError(f"{self._name} did not start", f"See `journalctl -u {self._name}`.")

    def stop(self, sighting: Sighting) -> bool:
        self._systemd.ask("Stop", self._name)
        self._systemd.settle(self._name, sighting.grace_seconds + 20)
        return self._service("Result") == "timeout"
