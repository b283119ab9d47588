"""What a folding service's compose settings should be. The input is `docker compose config`'s JSON."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo
from typing import Any, Literal

from msgspec import Struct

from fah_lifecycle.config import values
from fah_lifecycle.config.model import MIN_GRACE_SECONDS, Config
from fah_lifecycle.errors import InputError
from fah_lifecycle.policy.model import CAP_VARIABLE, RECOMMENDED_CAP, saving_in_words
from fah_lifecycle.schedule.wallclock import exact_zone, keep_same_time
from fah_lifecycle.words import quoted

_CLIENT_PORT = 7396
Level = Literal["ok", "warning", "problem"]


class Finding(Struct, frozen=True):
    check: str
    level: Level
    text: str
    fix: str = ""


def review_service(
    service: dict[str, Any], config: Config, host_threads: int, gpus: int, now: float
) -> Iterator[Finding]:
    environment = {key: value or "" for key, value in (service.get("environment") or {}).items()}
    yield _reservation(service, environment)
    yield _order(environment)
    yield _cap(environment.get(CAP_VARIABLE, ""), config, host_threads, gpus)
    yield _grace(service.get("stop_grace_period") or "10s")
    yield _restart(service)
    yield _port(service)
    yield _zone(environment.get("TZ", ""), config.schedule.zone, now)


def review_running(container: dict[str, Any], service: dict[str, Any]) -> Iterator[Finding]:
    """What the file has put right, but the running container still has. Both are in the file's form."""
    for check in (_port, _restart):
        if (found := check(container)).level != "ok" and check(service).level == "ok":
            text = f"in the running container, {found.text}"
            yield Finding(found.check, "problem", text, "Run fah-stop and fah-start, to apply the compose file.")


def _reservation(service: dict[str, Any], environment: dict[str, str]) -> Finding:
    reserved = service.get("deploy", {}).get("resources", {}).get("reservations", {}).get("devices", [])
    requests = [*reserved, *(service.get("gpus") or [])]
    by_cdi = re.findall(r"nvidia\.com/gpu=([\w:-]+)", str([service.get("devices"), reserved]))
    ids = [*by_cdi, *(name for request in requests for name in request.get("device_ids") or [] if "=" not in name)]
    ids.append(environment.get("NVIDIA_VISIBLE_DEVICES") or "all")
    block = "`{driver: nvidia, count: all, capabilities: [gpu, utility, compute]}`"
    fix = f"Under deploy.resources.reservations.devices, list only {block}."
    if not requests and not by_cdi and service.get("runtime") != "nvidia":
        return Finding("gpu_reservation", "problem", "no GPU is passed to the container", fix)
    if set(ids) != {"all"} or any(request.get("count") not in (None, -1, "all") for request in requests):
        text = "the GPUs are fixed by device_ids, a count or NVIDIA_VISIBLE_DEVICES, which fails when a card moves"
        return Finding("gpu_reservation", "problem", text, f"{fix} Set NVIDIA_VISIBLE_DEVICES=all.")
    return Finding("gpu_reservation", "ok", "every GPU is passed to the container")


def _order(environment: dict[str, str]) -> Finding:
    missing = [name for name in ("CUDA_DEVICE_ORDER", "OpenCL_DEVICE_ORDER") if environment.get(name) != "PCI_BUS_ID"]
    if missing:
        lines = " and ".join(f"`- {name}=PCI_BUS_ID`" for name in missing)
        return Finding(
            "pci_order", "warning", "the GPUs are not numbered by their slots", f"Add {lines} to environment."
        )
    return Finding("pci_order", "ok", "the GPUs are numbered by their slots")


def _cap(cap: str, config: Config, host_threads: int, gpus: int) -> Finding:
    if re.fullmatch(r"0*[1-9][0-9]{0,5}", cap.strip()):
        return Finding("thread_cap", "ok", f"{CAP_VARIABLE} is {int(cap)}")
    saved = saving_in_words(config.watchdog.cores["FahCore_27"], host_threads, gpus)
    text = f"{CAP_VARIABLE} is {'not a number of threads' if cap else 'not set'}, so cores grow with the CPU count"
    fix = f"Add `- {CAP_VARIABLE}={RECOMMENDED_CAP}` to environment; {saved}."
    return Finding("thread_cap", "problem" if host_threads > RECOMMENDED_CAP else "warning", text, fix)


def _grace(written: str) -> Finding:
    with suppress(InputError):
        if values.duration(written) >= MIN_GRACE_SECONDS:
            return Finding("grace", "ok", f"a stop may take {written}")
    text = f"`docker stop` by hand and a Docker restart would kill the client after {written}"
    return Finding("grace", "problem", text, f"Set `stop_grace_period: {MIN_GRACE_SECONDS}s`.")


def _restart(service: dict[str, Any]) -> Finding:
    condition = service.get("deploy", {}).get("restart_policy", {}).get("condition", "none")
    policy = service.get("restart") or "no" if condition == "none" else condition
    if policy not in ("no", "false"):
        text = f"Docker restarts the container ({policy}), at any price and with no budget"
        return Finding("restart", "problem", text, 'Set `restart: "no"`, with no deploy.restart_policy.')
    return Finding("restart", "ok", "Docker leaves restarts to us")


def _port(service: dict[str, Any]) -> Finding:
    addresses = [port.get("host_ip", "") for port in service.get("ports") or [] if port.get("target") == _CLIENT_PORT]
    is_shared = service.get("network_mode") == "host"
    if is_shared or any(not re.fullmatch(r"127\.[\d.]+|\[?::1\]?", address) for address in addresses):
        text = f"port {_CLIENT_PORT} is open to the network; it has no login, and gives away control and the passkey"
        fix = f'Publish it as `"127.0.0.1:{_CLIENT_PORT}:{_CLIENT_PORT}"`.'
        return Finding("port", "problem", text, f"Drop `network_mode: host`. {fix}" if is_shared else fix)
    return Finding("port", "ok", "the client's port is not open to the network")


def _zone(container: str, schedule: tzinfo, now: float) -> Finding:
    if container and not ((zone := exact_zone(container)) and keep_same_time(zone, schedule, now)):
        text = f"the container's TZ is {quoted(container)}, but the schedule is in {schedule}"
        return Finding("timezone", "warning", text, "Make TZ and the config's timezone agree, on your meter's zone.")
    return Finding("timezone", "ok", "the container's TZ does not differ from the schedule's")
