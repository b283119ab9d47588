"""What the watchdog reads from the host."""

from typing import NamedTuple

from msgspec import Struct


class Process(NamedTuple):
    pid: int
    name: str
    started: int  # clock ticks since boot; with the PID, this names a process for good
    parent: int
    threads: int
    rss_bytes: int


ProcessKey = tuple[int, int]  # pid, started


class Traits(Struct, frozen=True):
    """What a core's command line and environment say. They do not change while it runs."""

    is_known: bool = False  # False if we may not read its environment
    cap: int | None = None
    np: int | None = None
    unit: str = ""
    gpu_uuid: str = ""


class Gpu(Struct, frozen=True):
    """None is unknown: many cards do not support every field."""

    index: int
    uuid: str | None = None
    pci_address: str | None = None
    name: str | None = None
    temperature: int | None = None
    power_watts: float | None = None
    use_percent: int | None = None
    pids: tuple[int, ...] = ()
    lost: bool = False
    busy_pids: tuple[int, ...] = ()  # games too; without those known to be idle
    energy_joules: float | None = None  # since the driver was loaded

    @property
    def label(self) -> str:
        return f"GPU {self.pci_address or self.index}" + (f" ({self.name})" if self.name else "")


class GpuReading(Struct, frozen=True):
    gpus: tuple[Gpu, ...] = ()
    has_driver: bool = True
    mismatch: bool = False  # the driver was upgraded, and the kernel still has the old one
    is_failing: bool = False  # NVML as a whole reports a lost card or an unknown error
    problem: str = ""  # why some or all of it could not be read
    taken_at: float = 0  # on the monotonic clock

    @property
    def is_sound(self) -> bool:
        """Whether a container that is started now can expect to get its cards."""
        return not self.mismatch and not self.is_failing and not any(gpu.lost for gpu in self.gpus)


class Details(Struct, frozen=True):
    """The readings that may be slow, and so are taken off the loop and less often."""

    traits: dict[ProcessKey, Traits] = {}
    progress: dict[ProcessKey, float] = {}  # 0 to 1, as the core itself reports it
    gpus: GpuReading = GpuReading()
    cap_is_pending: bool = False  # the compose file has the cap, and the container has not
    cut_off_from_gpus: bool = False


class Sample(NamedTuple):
    at: float  # on the monotonic clock
    processes: list[Process]
    available_bytes: int | None
    details: Details


class HostSize(NamedTuple):
    threads: int
    memory_bytes: int
