"""A workload that is one service of a compose file."""

import logging
import math
import os
import re
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from fah_lifecycle.config import values
from fah_lifecycle.config.model import MIN_GRACE_SECONDS, ComposeSpec
from fah_lifecycle.errors import HostError, InputError
from fah_lifecycle.host import files, procs
from fah_lifecycle.host.compose_file import CREATE_SECONDS, READ_SECONDS, ComposeFile, Service
from fah_lifecycle.host.docker_service import DockerService
from fah_lifecycle.host.engine import Details, Engine, PortAllocated
from fah_lifecycle.host.machine_id import MachineId
from fah_lifecycle.host.systemd import Systemd
from fah_lifecycle.host.workload import Progress, Workload
from fah_lifecycle.policy.memory import Seen
from fah_lifecycle.policy.model import CAP_VARIABLE
from fah_lifecycle.policy.observation import Ending, Sighting

log = logging.getLogger(__name__)

DEFAULT_CONTAINER = "foldingathome"
_LABEL = "com.docker.compose."
_RESTORE_SECONDS = 30  # for dockerd to apply its restart policies, where systemd cannot tell us
_SETTLED_SECONDS = 60  # an image may write its machine id some time after it starts
_SIGNALLED_EXITS = (0, 130, 137, 143)


def _container_of(run_id: str) -> str:
    return run_id.partition("@")[0]


def _instant(text: str) -> float:
    """0 for Docker's "never"."""
    return 0 if text.startswith("0001") else datetime.fromisoformat(text).timestamp()


def _has_run(container: Details) -> bool:
    return _instant(container["State"]["StartedAt"]) != 0


def _oddities(container: Details) -> tuple[str, ...]:
    """What Docker calls running, but is not folding."""
    if container["State"]["Paused"]:
        return (f"the container is paused. Run `docker unpause {container['Name'].lstrip('/')}`.",)
    if container["State"]["Running"] and (count := container["RestartCount"]):
        cure = 'See `docker logs`, and set `restart: "no"` so that a crash loop ends in a hold.'
        return (f"the container has died and been restarted by Docker {count} time(s). {cure}",)
    return ()


class ComposeWorkload(Workload):
    def __init__(
        self, spec: ComposeSpec, state_dir: Path, systemd: Systemd, file: ComposeFile, *, may_wake: bool
    ) -> None:
        """Any call on docker.socket starts dockerd. Without `may_wake`, we leave a stopped one be."""
        self._service = DockerService(systemd, spec.docker_host)
        self._identity_kept_for = ""
        self.prepare_seconds = spec.pull_timeout + READ_SECONDS + CREATE_SECONDS
        self._spec = spec
        self._engine = Engine(spec.docker_host, (lambda: False) if may_wake else self._service.was_stopped)
        self._file = file
        self._machine_id = MachineId(self._engine, state_dir)
        self._pulled = state_dir / "pulled"
        self._matched = state_dir / "container"
        self._prepared = ""

    def _find(self) -> Details | None:
        """By the labels that Compose goes by, so that its container is ours and ours is its."""
        service = self._file.last_good()
        rows = self._engine.containers(f"{_LABEL}oneoff=False")
        ours = [row for row in rows if self._is_ours(row["Labels"], service)]
        for row in sorted(ours, key=lambda row: row["State"] != "running"):
            if container := self._engine.inspect(row["Id"]):
                return container
        name = service.container_name if service else DEFAULT_CONTAINER
        return self._engine.inspect(name) if name else None

    def _is_ours(self, labels: dict[str, str], service: Service | None) -> bool:
        name = labels.get(f"{_LABEL}service")
        if name != (service.name if service else self._spec.service or DEFAULT_CONTAINER):
            return False
        if service and labels.get(f"{_LABEL}project") == service.project:
            return True
        made_from = labels.get(f"{_LABEL}project.config_files", "").split(",")
        return os.path.realpath(self._spec.file) in map(os.path.realpath, made_from)

    def look(self, seen: Seen | None) -> Sighting:
        # The usual case needs no compose file, so a broken one cannot hold up a stop.
        container = self._engine.inspect(_container_of(seen.run_id)) if seen and seen.running else None
        if not container or not container["State"]["Running"]:
            container = self._find() or container
        if not container or not _has_run(container):
            return Sighting(running=False)
        state = container["State"]
        return Sighting(
            running=state["Running"],
            run_id=f"{container['Id']}@{state['StartedAt']}",
            started_at=_instant(state["StartedAt"]),
            pid=state["Pid"] or None,
            cgroup=procs.cgroup_named(state["Pid"], container["Id"]) if state["Pid"] else None,
            warnings=_oddities(container),
            is_frozen=state["Paused"],
            grace_seconds=max(MIN_GRACE_SECONDS, container["Config"].get("StopTimeout") or 0),
        )

    def started_by_policy(self, sighting: Sighting) -> bool:
        container = self._engine.inspect(_container_of(sighting.run_id))
        if not container or container["RestartCount"]:  # a start by hand resets the count
            return True
        engine_started = self._engine.started_at() or 0
        return (
            container["HostConfig"]["RestartPolicy"]["Name"] not in ("", "no")
            and _instant(container["Created"]) < engine_started
            and sighting.started_at < (self._service.ready_at() or engine_started + _RESTORE_SECONDS)
        )

    def ending(self, seen: Seen, sighting: Sighting) -> Ending:
        run = sighting if sighting.run_id else seen
        container = self._engine.inspect(_container_of(run.run_id))
        events = self._engine.events(_container_of(run.run_id), since=run.started_at)
        ended_at = _instant(container["State"]["FinishedAt"]) if container else time.time()
        # Only a call to the API leaves a `kill` event. An old one was some other signal, which it survived.
        kills = [at for action, at in events if action == "kill"]
        if not container:
            return Ending("by_hand", min(kills, default=None))
        if kills := [at for at in kills if at > ended_at - sighting.grace_seconds - 10]:
            return Ending("by_hand", min(kills))
        state = container["State"]
        if not any(action == "die" for action, _ in events):
            engine_restarted = (self._engine.started_at() or math.inf) > run.started_at
            if engine_restarted and ended_at >= (self._service.last_went_down_at() or 0):
                return Ending("interrupted")
            # A later restart or a busy host has wiped the events, which leaves the exit code.
            if state["ExitCode"] in _SIGNALLED_EXITS and not state["OOMKilled"]:
                return Ending("by_hand", ended_at)
        how = "ran out of memory" if state["OOMKilled"] else f"exited with code {state['ExitCode']}"
        return Ending("crashed", ended_at, f"the container {how}")

    def prepare(self, progress: Progress, *, recreate: bool) -> list[str]:
        warnings: list[str] = []
        try:
            service = self._file.read()
            warnings += self._pull(service, progress)
            # Compose would replace a container that was started by hand while we pulled.
            if not progress(0, 0):
                return warnings
            self._create(service, force=recreate)
        except HostError as error:
            if not self._find():
                raise
            warnings.append(f"folding in the container as it was, because {error}")
        container = self._find()
        if not container:
            raise HostError("the container was removed as it was made", "Run fah-start again.")
        if not _has_run(container):
            warnings += self._machine_id.restore(container)
        self._prepared = container["Id"]
        return warnings

    def _create(self, service: Service, *, force: bool) -> None:
        old = self._find()
        image = service.image and self._engine.image_id(service.image)
        # `docker network prune` leaves a stopped container tied to a network that is gone.
        force |= bool(old and re.search(r"network \S+ not found", old["State"]["Error"]))
        is_sound = old and old["Image"] == image and not old["State"]["Error"] and not force
        if old and is_sound and procs.read(str(self._matched)) == f"{old['Id']} {service.digest}".encode():
            return  # Compose would find nothing to do, and take a third of the start to say so
        if old and _has_run(old):
            self._machine_id.save(old["Id"])
        self._file.create(service, force=force)
        if new := self._find():
            files.keep(self._matched, f"{new['Id']} {service.digest}".encode())

    def _pull(self, service: Service, progress: Progress) -> list[str]:
        if not service.image:
            return []
        local = self._engine.image_id(service.image)
        if service.pull_policy == "never" or (local and not self._is_due(service.pull_policy)):
            return []
        try:
            if self._engine.pull(service.image, service.platform, self._spec.pull_timeout, progress):
                files.keep(self._pulled, str(int(time.time())).encode())
        except HostError as error:
            cause = f"the pull of {service.image} failed ({error.cause.removeprefix('Docker: ')})"
            if not local:
                raise HostError(f"{cause}, and there is no local image", "Check the network and the name.") from None
            return [f"{cause}; folding on the local image"]
        if local and (pulled := self._engine.image_id(service.image)) != local:
            log.info("pulled a new %s (%.19s, was %.19s)", service.image, pulled, local)
        return []

    def _is_due(self, policy: str) -> bool:
        every = {"always": "0", "daily": "1d", "weekly": "1w"}.get(policy) or policy.removeprefix("every_")
        with suppress(InputError, ValueError):
            return abs(time.time() - int(procs.read(str(self._pulled)) or 0)) >= values.duration(every)
        return False  # missing, if_not_present

    def start(self) -> None:
        try:
            self._engine.start(self._prepared)
        except PortAllocated:
            # After a power cut in mid-start, dockerd keeps the port for a container that is gone, until it is
            # restarted (moby/moby#25981). With no container running, nothing else can hold it.
            if not self._engine.is_idle() or not self._service.restart():
                raise
            log.warning("restarted Docker, which held our port for a container that is gone")
            self._engine.start(self._prepared)

    def stop(self, sighting: Sighting) -> bool:
        container = _container_of(sighting.run_id)
        began = time.monotonic()
        try:
            self._engine.stop(container, math.ceil(sighting.grace_seconds))
        except HostError:
            # The engine finishes a stop whether or not it answers.
            if (after := self._engine.inspect(container)) and after["State"]["Running"]:
                raise
        return time.monotonic() - began >= sighting.grace_seconds

    def stop_begun_before(self, sighting: Sighting, ours: float) -> float | None:
        events = self._engine.events(
            _container_of(sighting.run_id), max(sighting.started_at, ours - sighting.grace_seconds)
        )
        return min((at for action, at in events if action == "kill" and at < ours), default=None)

    def cap_is_pending(self, sighting: Sighting) -> bool:
        service = self._file.last_good()
        if not service or not service.has_cap:
            return False
        container = self._engine.inspect(_container_of(sighting.run_id))
        variables = container["Config"]["Env"] or [] if container else None
        return variables is not None and not any(re.match(f"{CAP_VARIABLE}=.", entry) for entry in variables)

    def running_settings(self, sighting: Sighting) -> Details:
        container = self._engine.inspect(_container_of(sighting.run_id))
        if not container:
            return {}
        settings = container["HostConfig"]
        ports = [
            {"target": int(port.partition("/")[0]), "host_ip": binding["HostIp"]}
            for port, bindings in (settings["PortBindings"] or {}).items()
            for binding in bindings or []
        ]
        return {"ports": ports, "restart": settings["RestartPolicy"]["Name"], "network_mode": settings["NetworkMode"]}

    def is_cut_off_from_gpus(self, sighting: Sighting) -> bool:
        # The host's NVML cannot see this. An image without nvidia-smi says something else, and so is unknown.
        output = self._engine.execute(_container_of(sighting.run_id), ["nvidia-smi", "-L"])
        return "Failed to initialize NVML: Unknown Error" in output

    def keep_identity(self, sighting: Sighting) -> None:
        if sighting.run_id not in ("", self._identity_kept_for):
            self._machine_id.save(_container_of(sighting.run_id))
            if time.time() - sighting.started_at > _SETTLED_SECONDS:
                self._identity_kept_for = sighting.run_id
