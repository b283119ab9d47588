"""The two things that only `docker compose` can do: read a compose file, and create its container."""

import hashlib
import json
import os
import re
import signal
import subprocess
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from fah_lifecycle.config.doubts import missing_compose_file
from fah_lifecycle.config.model import ComposeSpec
from fah_lifecycle.errors import HostError, NotSetUp
from fah_lifecycle.host import files, procs
from fah_lifecycle.host.deadline import in_background
from fah_lifecycle.host.redact import redact
from fah_lifecycle.policy.model import CAP_VARIABLE

READ_SECONDS = 10
CREATE_SECONDS = 90


class Service(msgspec.Struct, frozen=True):
    """What we need from the file. Nothing secret belongs here: it is stored."""

    project: str
    name: str
    container_name: str | None
    image: str | None
    platform: str | None
    pull_policy: str
    has_cap: bool
    digest: str  # of the whole file, with its variables and env files filled in


class _Remembered(msgspec.Struct, frozen=True):
    spec: ComposeSpec
    stamp: list[tuple[int, int, int]]
    service: Service


class ComposeFile:
    def __init__(self, spec: ComposeSpec, state_dir: Path, *, read_only: bool) -> None:
        self._spec = spec
        self._path = Path(spec.file)
        self._store = state_dir / "compose.json"
        self._read_only = read_only
        self._stamp: list[tuple[int, int, int]] = []
        self._service: Service | None = None
        self._ahead: tuple[object, Future[dict[str, Any]]] | None = None
        with suppress(msgspec.DecodeError, UnicodeError):
            kept = msgspec.json.decode(procs.read(str(self._store)), type=_Remembered)
            if (kept.spec.file, kept.spec.service) == (spec.file, spec.service):
                self._stamp, self._service = kept.stamp, kept.service

    def _current_stamp(self) -> list[tuple[int, int, int]]:
        return [files.stamp(self._path), files.stamp(self._path.with_name(".env"))]

    def read_ahead(self) -> None:
        self._ahead = (self._current_stamp(), in_background(self.model))

    def read(self) -> Service:
        stamp = self._stamp = self._current_stamp()
        ahead, self._ahead = self._ahead, None
        service = self._service = self._pick(ahead[1].result() if ahead and ahead[0] == stamp else self.model())
        if not self._read_only:
            files.keep(self._store, msgspec.json.encode(_Remembered(self._spec, stamp, service)))
        return service

    def last_good(self) -> Service | None:
        """From the last version of the file that could be read. Compose is run only after a change."""
        if self._current_stamp() != self._stamp:
            with suppress(HostError):
                self.read()
        return self._service

    def settings(self) -> dict[str, Any]:
        """The folding service's part of the model."""
        model = self.model()
        return dict(model["services"][self._pick(model).name])

    def model(self) -> dict[str, Any]:
        """The whole file as Compose understands it, secrets included."""
        if missing := missing_compose_file(self._spec):
            raise NotSetUp(*missing)
        try:
            return dict(json.loads(self._run("config", "--format", "json", seconds=READ_SECONDS)))
        except ValueError:
            raise HostError("`docker compose config` gave no JSON", "Upgrade Docker Compose.") from None

    def create(self, service: Service, *, force: bool) -> None:
        """Unless forced, leaves alone a container that matches the file and its image."""
        self._run("create", "--pull", "never", *["--force-recreate"] * force, service.name, seconds=CREATE_SECONDS)

    def _pick(self, model: dict[str, Any]) -> Service:
        services = model.get("services") or {}
        if self._spec.service:
            names = [name for name in services if name == self._spec.service]
        else:
            names = [
                name
                for name, body in services.items()
                if len(services) == 1 or re.search(r"folding-?at-?home|\bfah", f"{name} {body.get('image')}")
            ]
        if len(names) != 1:
            raise HostError(
                f"cannot tell which service in {self._path} folds",
                f"Set workload.service to one of: {', '.join(services) or '(it has none)'}.",
            )
        body = services[names[0]]
        return Service(
            project=model["name"],
            name=names[0],
            container_name=body.get("container_name"),
            image=None if "build" in body else body.get("image"),
            platform=body.get("platform"),
            pull_policy=body.get("pull_policy", "missing"),
            has_cap=bool((body.get("environment") or {}).get(CAP_VARIABLE)),
            digest=hashlib.sha256(msgspec.json.encode(model)).hexdigest(),
        )

    def _run(self, *arguments: str, seconds: float) -> str:
        # The same for a user's shell as for the timers, or each would replace the other's container.
        environment = {key: os.environ[key] for key in ("PATH", "HOME", "DOCKER_CONFIG") if key in os.environ}
        try:
            child = subprocess.Popen(
                ["docker", "compose", "--file", self._spec.file, *arguments],
                env=environment | {"DOCKER_HOST": self._spec.docker_host},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
                start_new_session=True,  # a Ctrl-C must not leave a container half replaced
            )
        except OSError:
            raise HostError("the docker command is not installed", "Install Docker with its compose plugin.") from None
        try:
            output, complaints = child.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            child.communicate()
            cause = f"`docker compose {arguments[0]}` did not finish in {seconds} s"
            raise HostError(cause, "See `systemctl status docker`.") from None
        if child.returncode:
            raise self._failure(arguments[0], complaints)
        return output

    def _failure(self, verb: str, complaints: str) -> HostError:
        if re.search(r"unknown flag: --file|not a docker command|unknown command: docker compose", complaints):
            cure = "Install docker-compose-plugin (docker-compose on Debian, docker-compose-v2 on Ubuntu)."
            return HostError("Docker has no compose plugin", cure)
        chatter = re.compile(r"\s*(Container|Network|Volume) \S+ +\w+\s*$|.*level=warning")
        lines = [line.strip() for line in complaints.splitlines() if line.strip() and not chatter.match(line)]
        sources = [self._path, *self._path.parent.glob("*.env")]
        message = redact(" ".join(lines), [procs.read(str(path)).decode(errors="replace") for path in sources])
        return HostError(
            f"`docker compose {verb}` failed: {message[:400]}",
            f"Correct it until `docker compose -f {self._path} {verb}` works.",
        )
