"""What a core says about itself. These reads can block on a hung process or disk, so keep them off the loop."""

import os
import signal
import struct
from contextlib import suppress

from fah_lifecycle.host import procs
from fah_lifecycle.policy.model import CAP_VARIABLE
from fah_lifecycle.policy.sample import Process, Traits

_PROGRESS_OFFSET = 84  # in wuinfo_01.dat: steps in all, then steps done


def _number(text: str | None) -> int | None:
    text = (text or "").strip()
    return int(text) or None if text.isascii() and text.isdigit() and len(text) < 7 else None


def traits_of(core: Process) -> Traits | None:
    """None if it has gone."""
    arguments = procs.read(f"{procs.PROC}/{core.pid}/cmdline").decode(errors="replace").split("\0")
    environ = f"{procs.PROC}/{core.pid}/environ"
    variables = procs.read(environ).decode(errors="replace").split("\0")
    # An empty one is either really empty or not ours to read.
    is_known = variables != [""] or _can_open(environ)
    if not procs.is_alive(core.pid, core.started):
        return None
    options = dict(zip(arguments, arguments[1:], strict=False))  # noqa: RUF007
    cap = next((entry.partition("=")[2] for entry in variables if entry.startswith(f"{CAP_VARIABLE}=")), None)
    return Traits(
        is_known, _number(cap), _number(options.get("-np")), options.get("-dir", ""), options.get("-gpu-uuid", "")
    )


def _can_open(path: str) -> bool:
    with suppress(OSError):
        os.close(os.open(path, os.O_RDONLY))
        return True
    return False


def progress_of(core: Process, unit: str) -> float | None:
    """From the core's own file, because the client's figure runs on after a core has hung."""
    base = f"{procs.PROC}/{core.pid}/{'root' if unit.startswith('/') else 'cwd'}"
    for directory in (f"{base}/{unit}", f"{base}/work/{unit}"):
        with suppress(OSError, struct.error):
            descriptor = os.open(f"{directory}/wuinfo_01.dat", os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            try:
                total, done = struct.unpack("<II", os.pread(descriptor, 8, _PROGRESS_OFFSET))
            finally:
                os.close(descriptor)
            return float(done / total) if total else None
    return None


def interrupt(core: Process) -> bool:
    """One SIGINT, on which a core exits and the client launches it again. False if that could not be sent."""
    with suppress(OSError):
        handle = os.pidfd_open(core.pid)
        try:
            # Checked after the handle is open, so the PID cannot be reused between the check and the signal.
            if procs.is_alive(core.pid, core.started):
                signal.pidfd_send_signal(handle, signal.SIGINT)
                return True
        finally:
            os.close(handle)
    return False
