"""Sends one alert, through a child process with a deadline. No message quotes a URL or a command's arguments."""

import hashlib
import os
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import msgspec

from fah_lifecycle.config.model import Alerts
from fah_lifecycle.config.secrets import read_lines
from fah_lifecycle.errors import HostError, InputError
from fah_lifecycle.policy.outbox import Alert

SEND_SECONDS = 30
_CHILD = str(Path(__file__).with_name("apprise_child.py"))
_BAD_URL = 3


class Courier(NamedTuple):
    label: str
    argv: tuple[str, ...]
    url: str | None = None

    @property
    def id(self) -> str:
        return hashlib.sha256(repr(self.url or self.argv).encode()).hexdigest()[:12]

    def send(self, alert: Alert, directory: Path) -> None:
        if self.url and (missing := lack_of_apprise()):
            raise missing
        fields = msgspec.to_builtins(alert)
        environment = {f"FAH_ALERT_{key.upper()}": value.replace("\0", "") for key, value in fields.items()}
        environment |= {key: value for key, value in os.environ.items() if key != "NOTIFY_SOCKET"}
        message = msgspec.json.encode(fields | ({"url": self.url} if self.url else {})) + b"\n"
        try:
            code = _run(self.argv, message, environment, directory)
        except subprocess.TimeoutExpired:
            raise HostError(f"{self.label} did not finish in {SEND_SECONDS} s") from None
        except OSError as error:
            raise HostError(f"cannot run {self.label}: {error.strerror}", "Check alerts.command.") from None
        if code == _BAD_URL and self.url:
            raise HostError(f"Apprise does not understand {self.label}", "Compare it with Apprise's list of services.")
        if code and self.url:
            raise HostError(f"{self.label} was out of reach, or refused", "`apprise -vv -b test URL` shows why.")
        if code:
            raise HostError(f"{self.label} exited with code {code}", "Run it by hand to see why.")


def _run(argv: tuple[str, ...], message: bytes, environment: dict[str, str], directory: Path) -> int:
    quiet = subprocess.DEVNULL  # what it prints may quote a token
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=environment, cwd=directory, start_new_session=True
    ) as child:
        try:
            child.communicate(message, SEND_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            raise
    return child.returncode


def lack_of_apprise() -> HostError | None:
    cure = "Install fah-lifecycle[alerts], or use alerts.command."
    return None if find_spec("apprise") else HostError("alerts.urls needs Apprise, which is not installed", cure)


def couriers(settings: Alerts) -> tuple[list[Courier], InputError | None]:
    """And why the file of URLs could not be read, if so."""
    urls, problem = list(settings.urls), None
    try:
        lines = read_lines(settings.urls_file, "alerts.urls_file") if settings.urls_file else []
        urls += [line for line in lines if not line.startswith("#")]
    except InputError as error:
        problem = error
    found = [
        Courier(f"URL {number}{_scheme(url)}", (sys.executable, "-P", _CHILD), url)
        for number, url in enumerate(dict.fromkeys(urls), 1)
    ]
    found += [Courier(f"the command {settings.command[0]}", settings.command)] if settings.command else []
    return found, problem


def _scheme(url: str) -> str:
    scheme, found, _ = url.partition("://")
    return f" ({scheme}://)" if found and scheme.isalnum() and len(scheme) < 20 else ""
