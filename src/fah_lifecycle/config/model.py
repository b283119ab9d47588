"""The config, once it is read."""

from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from fah_lifecycle.schedule.plan import Schedule

DEFAULT_CONFIG = "/etc/fah-lifecycle/config.yaml"
DEFAULT_COMPOSE = "/opt/docker-configs/fah-compose.yaml"
DEFAULT_DOCKER_HOST = "unix:///var/run/docker.sock"
DEFAULT_CLIENT_URL = "ws://127.0.0.1:7396/api/websocket"
DEFAULT_STATE_DIR = "/var/lib/fah-lifecycle"

# The client lets a new core run for 5 s, signals it, and gives up on it 61 s later.
MIN_GRACE_SECONDS = 90
LONGEST_BACKOFF = 3600
CORE_PREFIX = "FahCore_"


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


class CoreModel(Struct, frozen=True):
    """A row of etc/cores.yaml. Each pair of sizes is low and high, in bytes."""

    scales_with: Literal["openmm", "np"] = "openmm"
    threads: tuple[int, int] | None = None  # for each T, and besides
    rss_base: tuple[int, int] | None = None
    rss_per_t: tuple[int, int] = (0, 0)


class Watchdog(Struct, frozen=True):
    max_rss: int | None = None
    max_threads: int | None = None
    min_available: int | None = None
    max_temperature: float = 90
    sustain: float = 10
    cooldown: float = 600
    driver_wait: float = 120
    max_restarts: int = 5
    backoff: tuple[float, ...] = (0, 5, 30, 120, 300)
    signal_core: bool = False
    observe_only: bool = False
    cores: dict[str, CoreModel] = {}


class GiveWay(Struct, frozen=True):
    gpu: bool = False
    programs: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    quiet: float = 300


class Feed(Struct, frozen=True):
    kind: str
    surcharge: float = 0
    tax: float = 0
    url: str | None = None
    file: str | None = None
    product: str | None = None
    area: str | None = None
    home: str | None = None
    token: str | None = None
    token_file: str | None = None
    currency: str | None = None
    unit: tuple[float, str | None] | None = None  # the factor to currency per kWh, and the currency
    date_order: str | None = None
    column: str | None = None
    timezone: str | None = None


CondorMode = Literal["window", "exclusive", "backfill"]


class Condor(Struct, frozen=True):
    mode: CondorMode | None = None
    uses: tuple[str, ...] = ()  # "cpus", "gpus", or HTCondor's names for some GPUs. Empty: its GPUs, if it has any.
    quiet: float = 300
    lead: float = 0
    deadline: float | None = None
    advertise: bool = False
    prefix: str | None = None
    config: str | None = None


FaultKind = Literal["hold", "recovery", "lost_gpu", "lost_unit", "dear", "idle"]


class Alerts(Struct, frozen=True):
    urls: tuple[str, ...] = ()
    urls_file: str | None = None
    command: tuple[str, ...] = ()
    patience: float = 300
    mute: tuple[FaultKind, ...] = ()


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


DEFAULT_LISTEN = Address("127.0.0.1", 9739)


class Serve(Struct, frozen=True):
    enabled: bool = False  # as a unit
    listen: Address = DEFAULT_LISTEN
    token: str | None = None
    token_file: str | None = None


class Config(Struct, frozen=True):
    schedule: Schedule
    feed: Feed | None = None
    on_boot: Literal["resume", "wait"] = "resume"
    stop_at_checkpoint: bool = False
    finish_auto: bool = False
    wake: bool = False
    workload: WorkloadSpec = ComposeSpec()
    client_url: str | None = None
    give_way: GiveWay = GiveWay()
    watchdog: Watchdog = Watchdog()
    condor: Condor = Condor()
    base_load: float = 0  # watts
    alerts: Alerts = Alerts()
    serve: Serve = Serve()
    state_dir: str = DEFAULT_STATE_DIR
    usable: bool = True  # False on the placeholder that lets a stop go ahead with no config at all


def default_inventory(config_path: Path) -> Path:
    return config_path.absolute().parent / "fleet.yaml"
