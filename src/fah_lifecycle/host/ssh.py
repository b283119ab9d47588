"""One command on another host, through the user's own ssh, with limits on its time and its output."""

import os
import selectors
import subprocess
import time
from collections.abc import Sequence
from typing import NamedTuple

from fah_lifecycle.errors import HostError
from fah_lifecycle.host.redact import redact
from fah_lifecycle.words import length, printable

MAX_OUTPUT_BYTES = 1_000_000
_SSH_FAILED = 255
_CONNECT_SECONDS = 10


class Unreachable(HostError):
    pass


class Output(NamedTuple):
    code: int
    text: str
    complaint: str  # the gist of its standard error


def run(ssh: Sequence[str], destination: str, port: int | None, line: str, seconds: float) -> Output:
    # BatchMode, since prompts from many hosts at once could not be answered. ssh goes by the first value it is given.
    options = ["-o", "BatchMode=yes", "-o", f"ConnectTimeout={max(min(int(seconds), _CONNECT_SECONDS), 1)}", "-T"]
    argv = [*ssh, *options, *(["-p", str(port)] if port else []), "--", destination, line]
    try:
        child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        raise Unreachable(f"cannot run {ssh[0]}: {error.strerror}", "Install OpenSSH's client.") from None
    with child:
        try:
            text, errors = _collect(child, seconds)
        finally:
            child.kill()
    lines = [line for line in errors.splitlines() if line.strip()]
    gist = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")] or lines
    complaint = printable(redact(gist[-1]), 400) if gist else ""
    if child.returncode == _SSH_FAILED:
        needs_login = "Permission denied" in complaint or "Host key" in complaint
        raise Unreachable(complaint or "ssh failed", f"Make `ssh {destination}` work with no prompt." * needs_login)
    return Output(child.returncode, text, complaint)


def _collect(child: "subprocess.Popen[bytes]", seconds: float) -> list[str]:
    assert child.stdout
    assert child.stderr
    deadline, read = time.monotonic() + seconds, {child.stdout.fileno(): b"", child.stderr.fileno(): b""}
    with selectors.DefaultSelector() as selector:
        for descriptor in read:
            selector.register(descriptor, selectors.EVENT_READ)
        while True:
            # Not until the pipes close: a ControlPersist master keeps them open.
            has_ended = child.poll() is not None
            ready = selector.select(0 if has_ended else 0.05)
            if has_ended and not ready:
                return [data.decode(errors="replace") for data in read.values()]
            for key, _ in ready:
                read[key.fd] += (more := os.read(key.fd, 65536))
                if not more:
                    selector.unregister(key.fd)
            if sum(map(len, read.values())) > MAX_OUTPUT_BYTES:
                raise HostError(f"it printed over {MAX_OUTPUT_BYTES // 10**6} MB", "Check its `command`.")
            if time.monotonic() > deadline:
                raise Unreachable(f"no answer within {length(seconds)}", "What was asked may still be going on there.")
