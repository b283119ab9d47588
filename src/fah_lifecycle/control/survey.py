"""Adds to a situation everything else that the user should know."""

import fcntl
import os
from pathlib import Path

from fah_lifecycle.control import oneshots, unit_files
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.errors import HostError
from fah_lifecycle.host import procs
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.report.describe import describe
from fah_lifecycle.report.status import DaemonStatus, Status

DAEMON_LOCK = "daemon.lock"


def survey(reconciler: Reconciler, situation: Situation, daemon: DaemonStatus | None = None) -> Status:
    sighting = situation.observation.sighting
    warnings = [*reconciler.source.warnings(), *reconciler.store.warnings()]
    if not daemon and _is_locked(reconciler.store.directory / DAEMON_LOCK):
        daemon = DaemonStatus(pid=None, last_tick_seconds=None)
    warnings += _keeper_warnings(reconciler, situation, has_daemon=daemon is not None)
    cores = procs.cores(procs.family(sighting.pid, sighting.cgroup)) if sighting.running else []
    return describe(situation, cores, warnings, daemon)


def _is_locked(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _keeper_warnings(reconciler: Reconciler, situation: Situation, *, has_daemon: bool) -> list[str]:
    """What is amiss with the daemon and the timers."""
    if not situation.config.usable:
        return []
    if not unit_files.are_installed_for(reconciler.source.path):
        if has_daemon:
            return []
        return ["nothing keeps this schedule: there are no timers and no daemon. Run `sudo fah install`."]
    warnings = []
    if unit_files.are_stale(situation.config, reconciler.source.path, situation.now):
        warnings.append("the installed timers or units do not match the config. Run `sudo fah install`.")
    if not has_daemon:
        warnings.append("fah-runaway is not running. Run `sudo systemctl start fah-runaway`.")
    if oneshots.applies(reconciler):
        try:
            units = reconciler.observer.systemd.states(oneshots.SERVICES + oneshots.TIMERS)
        except HostError as error:
            return [*warnings, str(error)]
        for unit in units:
            if oneshots.is_stuck(unit):
                warnings.append(f"{unit.name} is stuck active, so its timer cannot fire. Run `sudo fah install`.")
            elif unit.name in oneshots.TIMERS and unit.active != "active":
                warnings.append(f"{unit.name} is not running. Run `sudo systemctl start {unit.name}`.")
    return warnings
