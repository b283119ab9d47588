"""The daemon's Unix sockets: for `fah status`, which then needs no Docker SDK, HTCondor's hook and `fah serve`."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STATUS = "daemon.sock"
# These two are for any user, and so take no input.
HOOK = "hook.sock"
PUBLIC = "public.sock"
_ANSWER_SECONDS = 3
_MAX_QUESTION_BYTES = 8192


@contextmanager
def _address(state_dir: Path, name: str) -> Iterator[str]:
    """Through the directory's descriptor, because a socket's path may not exceed 107 bytes."""
    descriptor = os.open(state_dir, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{name}"
    finally:
        os.close(descriptor)


def exchange(state_dir: Path, question: bytes, name: str = STATUS) -> bytes:
    with socket.socket(socket.AF_UNIX) as channel, _address(state_dir, name) as address:
        channel.settimeout(_ANSWER_SECONDS)
        channel.connect(address)
        channel.sendall(question + b"\n")
        with channel.makefile("rb") as stream:
            return stream.read()


def ask(state_dir: Path, question: bytes, name: str = STATUS) -> bytes:
    """Empty if no daemon answers."""
    with suppress(OSError):
        return exchange(state_dir, question, name)
    return b""


def listen(state_dir: Path, name: str = STATUS) -> socket.socket:
    server = socket.socket(socket.AF_UNIX)
    (state_dir / name).unlink(missing_ok=True)
    with _address(state_dir, name) as address:
        server.bind(address)
    (state_dir / name).chmod(0o660 if name == STATUS else 0o666)
    server.listen()
    return server


def serve(server: socket.socket, answer: Callable[[bytes], bytes]) -> None:
    """Until the server is shut down."""
    with server:
        while True:
            try:
                channel, _ = server.accept()
            except OSError:
                return
            with suppress(OSError), channel, channel.makefile("rb") as stream:
                channel.settimeout(1)
                channel.sendall(answer(stream.readline(_MAX_QUESTION_BYTES).removesuffix(b"\n")))
