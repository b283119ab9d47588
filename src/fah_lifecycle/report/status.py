"""`fah status`: its JSON fields, and its text."""

from collections.abc import Callable
from datetime import datetime, tzinfo

from msgspec import Struct

from fah_lifecycle.words import length, moment, per_kwh, size

_FINISHING = {
    "auto": " before the edge, since it earns more in the next window",
    "stop": "; it stops when those in hand are done (fah-stop --finish)",
    "swap": "; when those in hand are done it is ready for the swap",
}


FAULT_TITLES = {
    "hold": "on hold",
    "recovery": "recovering from a fault",
    "lost_gpu": "a GPU is lost",
    "lost_unit": "a unit was lost",
    "dear": "running at a dear rate",
    "idle": "nothing is folding",
}


class CoreStatus(Struct, frozen=True):
    pid: int
    name: str
    threads: int
    rss_bytes: int
    max_threads: int | None
    max_rss_bytes: int | None
    gpu: str | None
    unit: str | None


class GpuStatus(Struct, frozen=True):
    index: int
    uuid: str | None
    pci_address: str | None
    name: str | None
    temperature: int | None
    power_watts: float | None
    use_percent: int | None
    pids: tuple[int, ...]
    lost: bool


class UnitStatus(Struct, frozen=True):
    id: str
    progress: float
    state: str
    running: bool
    pause_reason: str | None
    group: str
    gpus: list[str]
    gpu_name: str | None
    project: int | None
    seconds_left: float | None
    ppd: int | None
    timeout: str | None
    deadline: str | None
    core: CoreStatus | None


class DaemonStatus(Struct, frozen=True):
    """Both are None for a daemon that runs but was not asked, or did not answer."""

    pid: int | None
    last_tick_seconds: float | None


class CondorStatus(Struct, frozen=True):
    mode: str
    startd: str
    turned_off_by_us: bool
    jobs: tuple[str, ...]


class FaultStatus(Struct, frozen=True):
    kind: str
    text: str
    since: str

    @property
    def title(self) -> str:
        return FAULT_TITLES.get(self.kind, "in trouble")

    @property
    def in_words(self) -> str:
        return f"{self.title}: {self.text.rstrip('.')}"


class RunStatus(Struct, frozen=True):
    start: str
    end: str | None


class Status(Struct, frozen=True, kw_only=True):
    time: str
    running: bool | None
    wanted: bool
    cause: str
    reason: str
    until: str | None
    next_run: RunStatus | None
    period: str | None
    price: float | None
    currency: str | None
    workload: str
    cores: list[CoreStatus]
    gpus: list[GpuStatus]
    units: list[UnitStatus]
    client_version: str | None
    finishing: str | None
    swap: str | None
    condor: CondorStatus | None = None
    daemon: DaemonStatus | None
    faults: list[FaultStatus] = []
    warnings: list[str]


def state_word(running: bool | None, wanted: bool) -> str:
    if running is None:
        return f"Unknown (should be {'running' if wanted else 'stopped'})"
    if running == wanted:
        return "Running" if running else "Stopped"
    return "Running, but should stop" if running else "Stopped, but should run"


def _core_line(core: CoreStatus) -> str:
    threads = f"{core.threads} threads" + (f" (limit {core.max_threads})" if core.max_threads else "")
    rss = size(core.rss_bytes) + (f" (limit {size(core.max_rss_bytes)})" if core.max_rss_bytes else "")
    return f"{core.name}  pid {core.pid}  {threads}  {rss}" + (f"  on {core.gpu}" if core.gpu else "")


def _unit_line(unit: UnitStatus, when: Callable[[str], str]) -> str:
    parts = (
        f"{', '.join(unit.gpus) or 'CPU'} {unit.gpu_name or ''}".strip(),
        unit.project and f"project {unit.project}",
        f"{unit.progress:.1%}",
        not unit.running and (unit.pause_reason or unit.state).lower(),
        unit.seconds_left and f"{length(unit.seconds_left)} left",
        unit.ppd and f"{unit.ppd:,} PPD",
        unit.deadline and f"due {when(unit.deadline)}",
    )
    return "  ".join(str(part) for part in parts if part)


def _gpu_line(gpu: GpuStatus) -> str:
    figures = ((gpu.temperature, "C"), (gpu.power_watts, "W"), (gpu.use_percent, "% busy"))
    readings = "  ".join(f"{'?' if value is None else round(value)} {unit}" for value, unit in figures)
    return f"{gpu.pci_address or gpu.index}  {gpu.name or 'unknown'}  {'lost' if gpu.lost else readings}"


def status_rows(status: Status, zone: tzinfo) -> list[tuple[str, str]]:
    now = datetime.fromisoformat(status.time).timestamp()

    def when(text: str) -> str:
        return moment(datetime.fromisoformat(text).timestamp(), now, zone)

    rows = [("State", state_word(status.running, status.wanted)), ("Why", status.reason)]
    if status.until:
        left = length(datetime.fromisoformat(status.until).timestamp() - now)
        rows.append(("Next", f"{'stops' if status.wanted else 'starts'} {when(status.until)}, in {left}"))
    else:
        rows.append(("Next", "no stop is scheduled" if status.wanted else "no start is scheduled"))
    if (run := status.next_run) and run.end:
        rows.append(
            (
                "Then",
                f"runs {when(run.start)} to {when(run.end)}" if status.wanted else f"stops {when(run.end)}",
            )
        )
    if status.period and status.period not in status.reason:
        rows.append(("Price", f"{status.period} at {per_kwh(status.price, status.currency)}"))
    rows.append(("Workload", status.workload))
    if status.finishing:
        rows.append(("Finish", f"no new unit is taken{_FINISHING[status.finishing]}"))
    for unit in status.units:
        rows.append(("Unit", _unit_line(unit, when)))
        rows += [("", _core_line(unit.core))] if unit.core else []
    shown = [unit.core for unit in status.units]
    rows += [("Core", _core_line(core)) for core in status.cores if core not in shown]
    if status.running and not status.cores:
        rows.append(("Core", "none is running"))
    rows += [("GPU", _gpu_line(gpu)) for gpu in status.gpus]
    if condor := status.condor:
        startd = (
            "not running" if condor.startd == "absent" else condor.startd + ", at our word" * condor.turned_off_by_us
        )
        jobs = f"; {'waits for' if condor.startd == 'stopping' else 'runs'} {', '.join(condor.jobs)}" * bool(
            condor.jobs
        )
        rows.append(("HTCondor", f"{condor.mode} mode; the startd is {startd}{jobs}"))
    daemon = "running" if status.daemon else "not running"
    if status.daemon and status.daemon.last_tick_seconds is not None:
        daemon += f", last tick {length(status.daemon.last_tick_seconds)} ago"
    rows += [("Daemon", daemon), *(("Fault", fault.in_words) for fault in status.faults if fault.kind != "hold")]
    return [*rows, *(("Warning", warning) for warning in status.warnings)]
