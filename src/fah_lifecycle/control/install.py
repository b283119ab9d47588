"""fah install and fah uninstall."""

import logging
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fah_lifecycle.config.model import ComposeSpec
from fah_lifecycle.control import oneshots, unit_files
from fah_lifecycle.control.changes import Change
from fah_lifecycle.control.placement import (
    MANIFEST,
    Content,
    Link,
    Manifest,
    backup_path,
    fingerprint,
    fingerprint_at,
)
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.control.unit_files import POLKIT_RULE, SERVER, UNIT_DIR
from fah_lifecycle.errors import HostError
from fah_lifecycle.host import files
from fah_lifecycle.host.systemd import Systemd, has_systemd
from fah_lifecycle.policy.recovery import order_restart
from fah_lifecycle.resources import directory_with

log = logging.getLogger(__name__)

COMMANDS = ("fah", "fah-start", "fah-stop", "fah-runaway")
DAEMON = "fah-runaway.service"
STARTED = ("fah-shutdown.service", DAEMON, *oneshots.TIMERS, "fah-reconcile.timer")
ENABLED = (*STARTED, "fah-sleep.service")
_ON_PATH = Path("/usr/local/bin")
_FLEET_BIN = Path("/opt/bin")


def require_root_and_systemd() -> None:
    if os.geteuid() != 0:
        raise HostError("this needs root", "Use sudo, or --dry-run to see what would change.")
    if not has_systemd():
        raise HostError("this host does not run systemd", "Start fah-runaway from your init system instead.")


def _links() -> dict[Path, Content]:
    scripts = directory_with(*COMMANDS)
    if not scripts:
        raise HostError("cannot find where our commands are installed", "Install with `make install` or pip.")
    wanted = [_ON_PATH / name for name in COMMANDS] + [_FLEET_BIN / "fah-start", _FLEET_BIN / "fah-stop"]
    return {path: Link(str(scripts / path.name)) for path in wanted if path.parent.resolve() != scripts.resolve()}


def _build() -> str:
    return f"{__file__} {Path(__file__).stat().st_ctime_ns}"


def install_changes(reconciler: Reconciler, *, is_upgrade: bool = False) -> Iterator[Change]:
    """Lazily, so that each change is chosen with the earlier ones already made."""
    source, systemd = reconciler.source, reconciler.observer.systemd
    config, manifest = source.strict(), Manifest.load()
    placed = (name for name in (*ENABLED, SERVER) if is_upgrade and str(UNIT_DIR / name) in manifest.placed)
    left_off = {name for name in placed if not _is_enabled(systemd, name)}
    wanted: dict[Path, Content] = {
        **_links(),
        **unit_files.render_units(config, source.path, reconciler.clock()),
    }
    if POLKIT_RULE.parent.is_dir():
        wanted[POLKIT_RULE] = unit_files.render_polkit_rule(config)
    changed = [path for path, content in wanted.items() if fingerprint_at(path) != fingerprint(content)]
    for path in wanted.keys() - changed:
        manifest.placed.setdefault(str(path), fingerprint(wanted[path]))

    if not config.condor.mode:  # first, since the new units cannot reach HTCondor
        yield from _turn_startd_on(reconciler)
    state_dir = Path(config.state_dir)
    group = files.shared_group()
    if not state_dir.is_dir() or (group is not None and state_dir.stat().st_gid != group):
        yield Change(f"set up {state_dir} for root and the docker group", partial(_set_up, state_dir))
    for path in changed:
        is_users = os.path.lexists(path) and not manifest.is_ours(path)
        if is_users and path.name in ENABLED and str(path) not in manifest.placed and _is_enabled(systemd, path.name):
            manifest.was_enabled.append(path.name)
        manifest.reload_due |= path.parent == UNIT_DIR
        content = wanted[path]
        what = f"link {path} to {content.target}" if isinstance(content, Link) else f"write {path}"
        kept = f", keeping the old one as {backup_path(path).name}" if is_users else ""
        yield Change(what + kept, partial(manifest.place, path, content))
    for drop_in in sorted(UNIT_DIR.glob("fah-*.d/*.conf")):
        if drop_in.parent.with_suffix("") in changed:
            log.warning("%s still applies to the new unit. Check that you want it to.", drop_in)
    if not config.serve.enabled and str(UNIT_DIR / SERVER) in manifest.placed:
        yield Change(f"stop and remove {SERVER}", partial(_retire_server, systemd, manifest))
        manifest.reload_due = True
    yield from _activate(reconciler, manifest, {path.name for path in changed if path.parent == UNIT_DIR}, left_off)


def _retire_server(systemd: Systemd, manifest: Manifest) -> None:
    _stop(systemd, SERVER)
    systemd.disable([SERVER])
    manifest.remove(UNIT_DIR / SERVER)


def _set_up(state_dir: Path) -> None:
    files.make_state_dir(state_dir)
    files.share(state_dir)


def _is_enabled(systemd: Systemd, name: str) -> bool:
    return has_systemd() and systemd.is_enabled(name)


def _activate(reconciler: Reconciler, manifest: Manifest, changed: set[str], left_off: set[str]) -> Iterator[Change]:
    """`left_off` are the units that the user has disabled."""
    systemd, config = reconciler.observer.systemd, reconciler.source.current()
    server = (SERVER,) if config.serve.enabled else ()
    given = unit_files.served_files(config, reconciler.source.path).values()
    served = str([files.stamp(path) for path in given]) if server else ""
    if disabled := [name for name in ENABLED + server if name not in left_off and not _is_enabled(systemd, name)]:
        yield Change(f"enable {', '.join(disabled)}", partial(systemd.enable, disabled))
    if manifest.reload_due:
        yield Change("reload systemd", partial(_reload, reconciler, manifest))
    states = {unit.name: unit for unit in systemd.states(STARTED + server + oneshots.SERVICES)} if has_systemd() else {}
    # Only now, when the ExecStop= of a unit that we replaced is forgotten and cannot take the container down.
    for name in oneshots.SERVICES:
        if name in states and (oneshots.is_stuck(states[name]) or states[name].active == "failed"):
            yield Change(f"reset {name}", partial(_stop, systemd, name))
    outdated = changed | ({DAEMON, SERVER} if manifest.code != _build() else set())
    outdated |= {SERVER} if manifest.served != served else set()
    for name in STARTED + server:
        if name not in states or states[name].active != "active":
            if name not in left_off:
                yield Change(f"start {name}", partial(_start, systemd, name))
        elif name in (DAEMON, SERVER) and name in outdated:
            yield Change(f"restart {name}", partial(_start, systemd, name))
        elif name == DAEMON and changed:
            yield Change(f"reload {name}", partial(systemd.ask, "Reload", name))
    if (manifest.code, manifest.served, manifest.config) != (latest := (_build(), served, str(reconciler.source.path))):
        manifest.code, manifest.served, manifest.config = latest
        yield Change(f"record all this in {MANIFEST}", manifest.save)


def _reload(reconciler: Reconciler, manifest: Manifest) -> None:
    """With NVIDIA's legacy hook, this can cut a running container off from its GPUs."""
    before = reconciler.peek()
    reconciler.observer.systemd.reload()
    manifest.reload_due = False
    manifest.save()
    if not isinstance(before.observation.workload, ComposeSpec) or not before.running:
        return
    workload = reconciler.observer.workload(before.observation.workload)
    try:
        if workload.is_cut_off_from_gpus(before.observation.sighting):
            log.warning("the reload cut the container off from its GPUs; recreating it. CDI devices prevent this.")
            reconciler.converge(lambda memory, now: order_restart(memory, recreate=True))
    except HostError as error:  # the rest of the installation is still worth having, and the daemon checks again
        log.warning("could not make sure that the container kept its GPUs through the reload: %s", error)


def _start(systemd: Systemd, name: str) -> None:
    if systemd.state(name).active == "failed":
        systemd.reset_failed(name)
    systemd.ask("Restart", name)
    if systemd.settle(name, 120).active != "active":
        raise HostError(f"{name} did not start", f"See `journalctl -u {name}`.")


def _stop(systemd: Systemd, name: str) -> None:
    systemd.ask("Stop", name)
    if systemd.settle(name, 120).active == "failed":
        systemd.reset_failed(name)


def uninstall_changes(reconciler: Reconciler) -> Iterator[Change]:
    """The config, the state, the client's files and a running workload all stay as they are."""
    yield from _remove_units()
    yield from _turn_startd_on(reconciler)  # only now, when nothing of ours would turn it off again


def _turn_startd_on(reconciler: Reconciler) -> Iterator[Change]:
    if reconciler.store.load().switch:
        from fah_lifecycle.control.startd import StartdKeeper

        yield Change("turn HTCondor's startd back on", StartdKeeper(reconciler).undo)


def _remove_units() -> Iterator[Change]:
    manifest, systemd = Manifest.load(), Systemd()
    if not manifest.placed:
        return
    paths = [Path(path) for path in manifest.placed]
    # Timers first, so that none starts a service again.
    units = sorted((path.name for path in paths if path.parent == UNIT_DIR), key=lambda name: ".timer" not in name)
    for name in units:
        if systemd.state(name).active != "inactive":
            yield Change(f"stop {name}", partial(_stop, systemd, name))
    if enabled := [name for name in units if name in (*ENABLED, SERVER)]:
        yield Change(f"disable {', '.join(enabled)}", partial(systemd.disable, enabled))
    for path in paths:
        restored = " and put the old one back" if str(path) in manifest.replaced else ""
        yield Change(f"remove {path}{restored}", partial(manifest.remove, path))
    if manifest.was_enabled:
        yield Change(f"enable the old {', '.join(manifest.was_enabled)}", partial(systemd.enable, manifest.was_enabled))
    yield Change("reload systemd", systemd.reload)
    for name in manifest.was_enabled:
        yield Change(f"start the old {name}", partial(systemd.ask, "Start", name))
    yield Change(f"remove {MANIFEST}", MANIFEST.unlink)
