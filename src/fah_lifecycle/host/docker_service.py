"""What systemd knows about dockerd, and the Engine API does not tell."""

from contextlib import suppress

from fah_lifecycle.config.model import DEFAULT_DOCKER_HOST
from fah_lifecycle.errors import HostError
from fah_lifecycle.host.systemd import Systemd, has_systemd

_UNIT = "docker.service"
_RESTART_SECONDS = 60


class DockerService:
    """Knows nothing where there is no D-Bus, or the engine is not the system's."""

    def __init__(self, systemd: Systemd, docker_host: str) -> None:
        self._systemd = systemd if docker_host == DEFAULT_DOCKER_HOST and has_systemd() else None

    def was_stopped(self) -> bool:
        """As against never started: then a call on docker.socket is meant to start it."""
        with suppress(HostError):
            active = self._systemd.state(_UNIT).active if self._systemd else ""
            return active == "deactivating" or (active == "inactive" and self.last_went_down_at() is not None)
        return False

    def restart(self) -> bool:
        """Whether that could be done."""
        with suppress(HostError):
            if self._systemd:
                self._systemd.ask("Restart", _UNIT)
                return self._systemd.settle(_UNIT, _RESTART_SECONDS).active == "active"
        return False

    def last_went_down_at(self) -> float | None:
        return self._time("ActiveExitTimestamp")

    def ready_at(self) -> float | None:
        """dockerd has applied its restart policies by then."""
        return self._time("ActiveEnterTimestamp")

    def _time(self, name: str) -> float | None:
        with suppress(HostError):
            return self._systemd.timestamp(_UNIT, name) if self._systemd else None
        return None
