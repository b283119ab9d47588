"""fah doctor: everything about this host that could cost a night, a unit or money."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from fah_lifecycle.config.doubts import feed_doubts, limit_doubts, price_doubts, schedule_doubts
from fah_lifecycle.config.model import Alerts, CommandSpec, ComposeSpec, Condor
from fah_lifecycle.control import channel
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.control.status import FROZEN
from fah_lifecycle.control.survey import keeper_faults
from fah_lifecycle.errors import FahError, HostError
from fah_lifecycle.host import clock, nvml, procs
from fah_lifecycle.host.compose_file import ComposeFile
from fah_lifecycle.host.couriers import couriers, lack_of_apprise
from fah_lifecycle.policy.compose_advice import Finding, Level, review_running, review_service
from fah_lifecycle.policy.sample import GpuReading
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.report.status import Status


def _problem(check: str, error: FahError) -> Finding:
    return Finding(check, "problem", error.cause, error.cure)


def _split(check: str, warning: str) -> Finding:
    """A warning is its cause, a full stop, and its cure."""
    cause, _, cure = warning.partition(". ")
    return Finding(check, "warning", cause, cure)


def examine(source: ConfigSource) -> Iterator[Finding]:
    config = source.usable()
    reconciler = Reconciler(source, read_only=True)
    situation, gpus = reconciler.peek(), nvml.read_once()
    yield _problem("config", source.problem) if source.problem else Finding("config", "ok", f"{source.path} is good")
    yield from (
        _split("config", warning)
        for warning in schedule_doubts(config.schedule, situation.now) + limit_doubts(config.watchdog)
    )
    old_prices = (feed_doubts if config.feed else price_doubts)(config.schedule, situation.now)
    yield from (_split("prices", warning) for warning in old_prices)
    yield from _workload(reconciler, situation, gpus)
    yield from _gpus(gpus)
    yield from _condor(config.condor, situation.memory.notes.get("condor", "")) if config.condor.mode else ()
    yield from _keepers(reconciler, situation)
    yield from (_split("state", warning) for warning in reconciler.store.warnings())
    if situation.decision.cause in ("hold", "safety", "retry"):
        yield Finding("state", "warning", situation.decision.reason, "Mend the cause, then run fah-start.")
    yield from _faults(reconciler)
    yield from _alerts(config.alerts, source.path.parent)
    yield _clock()


def _workload(reconciler: Reconciler, situation: Situation, gpus: GpuReading) -> Iterator[Finding]:
    config, sighting = situation.config, situation.observation.sighting
    check = "docker" if isinstance(config.workload, ComposeSpec) else "workload"
    if sighting.running is None:
        cause, _, cure = sighting.problem.partition(". ")
        yield Finding(check, "problem", cause, cure)
    else:
        yield Finding(check, "ok", "Docker answers" if check == "docker" else "the workload can be seen")
    yield from (_split("grace", warning) for warning in sighting.warnings)
    if not isinstance(config.workload, ComposeSpec):
        return
    try:
        service = ComposeFile(config.workload, Path(config.state_dir), read_only=True).settings()
    except HostError as error:
        yield _problem("compose", error)
        return
    yield from review_service(service, config, procs.host_size().threads, len(gpus.gpus) or 1, situation.now)
    with suppress(HostError):
        workload = reconciler.observer.workload(situation.observation.workload)
        if sighting.running:
            yield from review_running(workload.running_settings(sighting), service)
        if sighting.running and gpus.gpus and gpus.is_sound and workload.is_cut_off_from_gpus(sighting):
            fix = "Run fah-stop and fah-start. Passing the GPUs in by CDI prevents it."
            yield Finding("gpus", "problem", "the container has lost access to the GPUs", fix)


def _gpus(reading: GpuReading) -> Iterator[Finding]:
    if not reading.has_driver:
        yield Finding("gpus", "ok", "there is no NVIDIA driver, so no GPU is watched")
    elif reading.mismatch:
        yield Finding("gpus", "problem", reading.problem, "Reboot, to load the new driver.")
    elif reading.problem or not reading.gpus:
        text = f"cannot read the GPUs: {reading.problem or 'the driver finds no card'}"
        yield Finding("gpus", "warning", text, "See `nvidia-smi` and `journalctl -k`.")
    for gpu in reading.gpus:
        if gpu.lost:
            yield Finding("gpus", "problem", f"{gpu.label} has left the bus", "Reboot; check its power and its riser.")
        elif gpu.uuid:
            yield Finding("gpus", "ok", f"{gpu.label} answers")


def _condor(settings: Condor, last_fault: str) -> Iterator[Finding]:
    from fah_lifecycle.condor.startd import Startd

    startd = Startd(settings)
    reading = startd.read()
    try:
        if fault := reading.problem or last_fault:
            raise HostError(*fault.split(". ", 1))
        if reading.state == "absent":
            yield Finding("condor", "warning", "HTCondor is not running", "Start it, or remove condor.mode.")
            return
        if settings.mode != "backfill" and os.geteuid() == 0:
            startd.check_permission()
        yield Finding("condor", "ok", f"HTCondor answers, and its startd is {reading.state}")
    except HostError as error:
        yield _problem("condor", error)


def _keepers(reconciler: Reconciler, situation: Situation) -> Iterator[Finding]:
    if not isinstance(situation.config.workload, CommandSpec):
        try:
            reconciler.observer.systemd.is_shutting_down()
            yield Finding("dbus", "ok", "systemd answers over D-Bus")
        except HostError as error:
            yield _problem("dbus", error)
    faults = keeper_faults(reconciler, situation, has_daemon=reconciler.store.has_daemon())
    yield from (_problem("units", fault) for fault in faults)
    if not faults:
        yield Finding("units", "ok", "the schedule is being kept")


def _alerts(settings: Alerts, directory: Path) -> Iterator[Finding]:
    targets, unread = couriers(settings)
    problems: list[FahError | None] = [unread, lack_of_apprise() if any(target.url for target in targets) else None]
    for program in settings.command[:1]:
        if not shutil.which(directory / program if "/" in program else program):
            problems.append(HostError(f"alerts.command: {program} is not a program", "Check its path and mode."))
    yield from (_problem("alerts", problem) for problem in problems if problem)
    if targets and not any(problems):
        yield Finding("alerts", "ok", f"alerts go to {len(targets)} target(s), which `fah test-alert` tries")


def _faults(reconciler: Reconciler) -> Iterator[Finding]:
    """What the daemon has found over time, and one look cannot."""
    if not reconciler.store.has_daemon():
        return
    try:
        status = msgspec.json.decode(channel.ask(reconciler.store.directory, b"", channel.PUBLIC), type=Status)
    except msgspec.DecodeError:
        yield _problem("daemon", FROZEN)
        return
    for fault in status.faults:
        if fault.kind != "hold":  # told of above
            level: Level = "problem" if fault.kind in ("idle", "lost_gpu") else "warning"
            yield Finding("faults", level, fault.in_words, "See `fah status` and `fah history`.")


def _clock() -> Finding:
    match clock.is_synchronised():
        case True:
            return Finding("clock", "ok", "the clock is synchronised")
        case False:
            text = "the clock is not synchronised, so the window drifts from the meter's"
            return Finding("clock", "warning", text, "Run `sudo timedatectl set-ntp true`.")
    return Finding("clock", "warning", "cannot tell whether the clock is synchronised", "See `timedatectl`.")
