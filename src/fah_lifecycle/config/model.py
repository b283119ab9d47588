"""The config, once it is read."""

from typing import Literal

from msgspec import Struct

from fah_lifecycle.schedule.plan import Schedule

DEFAULT_CONFIG = "/etc/fah-lifecycle/config.yaml"
DEFAULT_COMPOSE = "/opt/docker-configs/fah-compose.yaml"
DEFAULT_DOCKER_HOST = "unix:///var/run/docker.sock"
DEFAULT_STATE_DIR = "/var/lib/fah-lifecycle"

# The client lets a new core run for 5 s, signals it, and gives up on it 61 s later.
MIN_GRACE_SECONDS = 90


class ComposeSpec(Struct, frozen=True, tag="compose"):
    file: str = DEFAULT_COMPOSE
    service: str | None = None
    docker_host: str = DEFAULT_DOCKER_HOST
    pull_timeout: float = 600


class UnitSpec(Struct, frozen=True, tag="unit"):
    name: str


class CommandSpec(Struct, frozen=True, tag="command"):
    argv: tuple[str, ...]
    directory: str


WorkloadSpec = ComposeSpec | UnitSpec | CommandSpec


class Config(Struct, frozen=True):
    schedule: Schedule
    on_boot: Literal["resume", "wait"] = "resume"
    workload: WorkloadSpec = ComposeSpec()
    state_dir: str = DEFAULT_STATE_DIR
    usable: bool = True  # False on the placeholder that lets a stop go ahead with no config at all
