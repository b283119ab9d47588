"""Adds to a situation everything else that the user should know."""

from collections.abc import Sequence

from fah_lifecycle.control import oneshots, unit_files
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.errors import HostError
from fah_lifecycle.host import clock, procs
from fah_lifecycle.host.cores import traits_of
from fah_lifecycle.policy.client.alarms import alarms
from fah_lifecycle.policy.client.state import CLIENT_START_SECONDS, ClientState
from fah_lifecycle.policy.model import limits_of
from fah_lifecycle.policy.sample import Gpu
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.report.describe import describe, describe_core
from fah_lifecycle.report.status import DaemonStatus, Status

_CLIENT_SECONDS = 1


def survey(
    reconciler: Reconciler,
    situation: Situation,
    daemon: DaemonStatus | None = None,
    gpus: Sequence[Gpu] = (),
    daemon_warnings: Sequence[str] = (),
) -> Status:
    """The last three are what only the daemon knows."""
    sighting, settings = situation.observation.sighting, situation.config.watchdog
    if not daemon and reconciler.store.has_daemon():
        daemon = DaemonStatus(pid=None, last_tick_seconds=None)
    faults = keeper_faults(reconciler, situation, has_daemon=daemon is not None)
    warnings = [*daemon_warnings, *reconciler.source.warnings(), *reconciler.store.warnings(), *map(str, faults)]
    cores = [
        describe_core(core, traits, limits_of(core.name, traits, settings, procs.host_size().threads), gpus)
        for core in (procs.cores(procs.family(sighting.pid, sighting.cgroup)) if sighting.running else [])
        if (traits := traits_of(core))
    ]
    client, client_warnings = _ask_client(situation)
    return describe(situation, cores, gpus if sighting.running else (), client, client_warnings + warnings, daemon)


def _ask_client(situation: Situation) -> tuple[ClientState | None, list[str]]:
    if not situation.running or not situation.config.client_url:
        return None, []
    from fah_lifecycle.host.client import ClientTooOld, open_client

    try:
        with open_client(situation.config.client_url, _CLIENT_SECONDS) as session:
            return session.state, list(alarms(session.state, situation))
    except HostError as error:
        is_starting = situation.now - situation.observation.sighting.started_at < CLIENT_START_SECONDS
        return None, [] if is_starting and not isinstance(error, ClientTooOld) else [str(error)]


def keeper_faults(reconciler: Reconciler, situation: Situation, *, has_daemon: bool) -> list[HostError]:
    """What is amiss with the daemon and the timers."""
    if not situation.config.usable:
        return []
    install, faults = "Run `sudo fah install`.", []
    is_installed = unit_files.are_installed_for(reconciler.source.path)
    if not is_installed and not has_daemon:
        faults.append(HostError("nothing keeps this schedule: our timers and daemon are not installed", install))
    if is_installed and unit_files.are_stale(situation.config, reconciler.source.path, situation.now):
        faults.append(HostError("the installed timers or units do not match the config", install))
    if situation.config.wake and not clock.can_wake():
        faults.append(HostError("this host has no clock that can wake it", "Remove `wake`, or keep it from sleeping."))
    if is_installed and not has_daemon:
        cause = "fah-runaway is not running, so the cores are not watched"
        faults.append(HostError(cause, "Run `sudo systemctl start fah-runaway`."))
    try:
        kept_up = (*oneshots.TIMERS, *[unit_files.SERVER] * situation.config.serve.enabled)
        names = oneshots.SERVICES + kept_up
        units = reconciler.observer.systemd.states(names) if oneshots.applies(reconciler) else []
    except HostError as error:
        return [*faults, error]
    for unit in units:
        if oneshots.is_stuck(unit):
            faults.append(HostError(f"{unit.name} is stuck in active (exited), so its timer cannot fire", install))
        elif is_installed and unit.name in kept_up and unit.exists and unit.active != "active":
            faults.append(HostError(f"{unit.name} is not running", f"Run `sudo systemctl start {unit.name}`."))
    return faults
