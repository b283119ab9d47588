"""The Docker Engine, through its SDK."""

import io
import json
import tarfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import docker
import requests
import urllib3

from fah_lifecycle.errors import DriverMismatch, HostError
from fah_lifecycle.host.deadline import in_background
from fah_lifecycle.host.workload import Progress
from fah_lifecycle.words import length

CALL_SECONDS = 10
_START_SECONDS = 90  # the NVIDIA hook wakes every card first
_SILENCE_SECONDS = 120  # on a stream
_MAX_FILE_BYTES = 65536

Details = dict[str, Any]


class PortAllocated(HostError):
    """By Docker itself, and not by another program."""


class _Client(docker.APIClient):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # The SDK sends pulls and event queries with no time limit, and starts with the one for quick calls.
        if options.get("timeout") is None:
            options["timeout"] = _SILENCE_SECONDS if "/images/" in request.path_url else CALL_SECONDS
        elif request.path_url.endswith("/start"):
            options["timeout"] = _START_SECONDS
        return super().send(request, **options)


class Engine:
    def __init__(self, host: str, is_to_rest: Callable[[], bool]) -> None:
        self._is_to_rest = is_to_rest
        self._host = host
        self._socket = Path(host.removeprefix("unix://"))
        self._client: _Client | None = None
        self._executing: Future[str] | None = None

    @contextmanager
    def _api(self) -> Iterator[docker.APIClient]:
        if self._is_to_rest():
            raise HostError("Docker is not running: it was stopped", "Run `sudo systemctl start docker`.")
        try:
            # Made late and dropped after a fault, so that the API version is agreed with each new dockerd.
            self._client = self._client or _Client(self._host, timeout=CALL_SECONDS)
            yield self._client
        except docker.errors.APIError as error:
            raise _refusal(str(error.explanation or error)) from None
        except (docker.errors.DockerException, OSError, urllib3.exceptions.HTTPError) as error:
            self._client = None
            raise self._unreachable(error) from None

    def _unreachable(self, error: Exception) -> HostError:
        text = str(error)  # the SDK flattens the errors beneath it into text
        if "PermissionError" in text:
            cure = "Use sudo, or run `sudo usermod -aG docker $USER` and log in again."
            return HostError(f"no permission to use Docker at {self._socket}", cure)
        if "timed out" in text:
            return HostError("Docker does not answer", "See `systemctl status docker`.")
        cure = "Run `sudo systemctl start docker`, or set workload.docker_host."
        return HostError(f"Docker is not running at {self._socket}", cure)

    def started_at(self) -> float | None:
        """The API does not tell, but dockerd writes its PID file beside its socket as it starts."""
        try:
            return self._socket.with_name("docker.pid").stat().st_mtime
        except OSError:
            return None

    def inspect(self, container: str) -> Details | None:
        with self._api() as api:
            try:
                return dict(api.inspect_container(container))
            except docker.errors.NotFound:
                return None

    def containers(self, *labels: str) -> list[Details]:
        """Newest first."""
        with self._api() as api:
            return list(api.containers(all=True, filters={"label": list(labels)}))

    def is_idle(self) -> bool:
        """Whether a restart of dockerd would neither stop a container nor start one."""
        containers = filter(None, (self.inspect(row["Id"]) for row in self.containers()))
        return not any(
            each["State"]["Running"] or each["HostConfig"]["RestartPolicy"]["Name"] == "always" for each in containers
        )

    def image_id(self, image: str) -> str | None:
        with self._api() as api:
            try:
                return str(api.inspect_image(image)["Id"])  # type: ignore[no-untyped-call]
            except docker.errors.NotFound:
                return None

    def events(self, container: str, since: float) -> list[tuple[str, float]]:
        """(action, time). dockerd keeps only its last 256 events, and none from before it started."""
        until = time.time()
        with self._api() as api:
            stream = api.events(
                since=f"{min(since, until):.6f}",  # type: ignore[call-overload]
                until=f"{until:.6f}",
                filters={"container": container, "type": "container"},
                decode=True,
            )
            return [(event["Action"], event["timeNano"] / 1e9) for event in stream]

    def start(self, container: str) -> None:
        with self._api() as api:
            api.start(container)

    def stop(self, container: str, grace_seconds: int) -> None:
        with self._api() as api:
            try:
                api.stop(container, timeout=grace_seconds)  # the SDK adds this to its own time limit
            except docker.errors.NotFound:
                return

    def pull(self, image: str, platform: str | None, seconds: float, progress: Progress) -> bool:
        """False if `progress` called it off."""
        layers: dict[str, tuple[int, int]] = {}
        abandoned = threading.Event()

        def follow() -> None:
            # On a connection of its own: closing that is the only way to cancel a pull.
            with Engine(self._host, self._is_to_rest)._api() as api, api:
                for line in api.pull(image, stream=True, decode=True, platform=platform):
                    if abandoned.is_set():
                        return
                    if "errorDetail" in line:  # it comes with HTTP 200
                        raise HostError(line["errorDetail"].get("message", json.dumps(line)))
                    detail = line.get("progressDetail") or {}
                    if line.get("status") == "Downloading" and detail.get("total"):
                        layers[line["id"]] = (detail.get("current", 0), detail["total"])

        pulling = in_background(follow)
        deadline = time.monotonic() + seconds
        try:
            while wait([pulling], 0.25).not_done:
                if time.monotonic() > deadline:
                    raise HostError(f"it took over {length(seconds)}, the workload.pull_timeout")
                counts = list(layers.values())
                if not progress(sum(done for done, _ in counts), sum(total for _, total in counts)):
                    return False
        finally:
            abandoned.set()
        pulling.result()
        return True

    def execute(self, container: str, argv: list[str]) -> str:
        """What a short command prints."""
        if self._executing and not self._executing.done():
            raise HostError(f"{argv[0]} hangs in the container")  # one stuck thread is enough

        def run() -> str:
            with Engine(self._host, self._is_to_rest)._api() as api, api:
                return str(api.exec_start(api.exec_create(container, argv)["Id"]).decode(errors="replace"))

        self._executing = in_background(run)  # the SDK reads the output with no time limit
        if wait([self._executing], CALL_SECONDS).not_done:
            raise HostError(f"{argv[0]} hangs in the container")
        return self._executing.result()

    def read_file(self, container: str, path: str) -> bytes | None:
        """A small file, from a running or a stopped container. None if it has no such file."""
        with self._api() as api:
            try:
                chunks, status = api.get_archive(container, path)
                if status and status.get("linkTarget"):
                    b"".join(chunks)
                    chunks, status = api.get_archive(container, status["linkTarget"])
            except docker.errors.NotFound:
                return None
            if not status or status["size"] > _MAX_FILE_BYTES:
                return None
            with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
                file = archive.extractfile(archive.getmembers()[0])
                return file.read() if file else None

    def write_file(self, container: str, path: str, data: bytes) -> None:
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size, entry.mode = len(data), 0o444
            archive.addfile(entry, io.BytesIO(data))
        with self._api() as api:
            api.put_archive(container, "/", buffer.getvalue())


def _refusal(message: str) -> HostError:
    message = " ".join(message.split())
    if "could not select device driver" in message or "invalid runtime name: nvidia" in message:
        return HostError(
            "Docker has no NVIDIA runtime, so it cannot pass the GPUs in",
            "Install the NVIDIA Container Toolkit, then run `sudo systemctl restart docker`.",
        )
    if "driver/library version mismatch" in message.lower():
        return DriverMismatch("the NVIDIA driver and its library do not match", "Reboot, to load the new driver.")
    if "already allocated" in message:
        cure = "Stop the container that has it. If none does, run `sudo systemctl restart docker`."
        return PortAllocated(f"Docker: {message.rpartition('): ')[2]}", cure)
    if "address already in use" in message:
        return HostError(f"Docker: {message}", "Stop whatever holds that port, such as a native fah-client.")
    return HostError(f"Docker: {message}")
