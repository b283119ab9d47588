"""The memory on disk, shared by the daemon, the timers and the user's commands.

It is kept twice. state.json is replaced whole, so a power cut cannot tear it. The mirror is overwritten in
place, in blocks that it already owns, so a full disk cannot refuse it. Where even that fails, on a disk that
copies on write or has turned read-only, a spare in /run stands in until it works again. The highest revision counts.
"""

import errno
import fcntl
import fnmatch
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fah_lifecycle.config.model import DEFAULT_STATE_DIR
from fah_lifecycle.host import files
from fah_lifecycle.policy.memory import Memory

DAEMON_LOCK = "daemon.lock"
SPARE = Path("/run/fah-lifecycle/state.json")  # the units make its directory
_MIRROR_BYTES = 32768
_LOCK_SECONDS = 5  # it is held for one read and one write; any longer and its holder is frozen
_CURES = {
    errno.EACCES: "Use sudo, or join the docker group.",
    errno.EROFS: "If state_dir has changed, run `sudo fah install` to let the units write there.",
}
_decoder = msgspec.json.Decoder(Memory)


class Store:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._main = directory / "state.json"
        self._mirror = directory / "state.mirror.json"
        self._lock = directory / "state.lock"
        self._spares = [SPARE] if str(directory) == DEFAULT_STATE_DIR else []
        self._unsaved: tuple[int, Memory] | None = None  # with the revision on disk that it follows
        self.problem = ""  # why the last save failed

    def stamp(self) -> object:
        return [files.stamp(path) for path in (self._mirror, self._main, *self._spares)]

    def has_daemon(self) -> bool:
        try:
            descriptor = os.open(self.directory / DAEMON_LOCK, os.O_RDONLY)
        except OSError:
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    def load(self) -> Memory:
        with self._locked(writing=False):
            return self._newest(self._stored())

    def commit(self, before: Memory, after: Memory) -> Memory | None:
        """Saves `after`, unless someone else has saved since `before` was loaded. Then look again."""
        if after == before and (self.problem or not self._damaged()):
            if self._has_spare() and os.geteuid() == 0:  # nobody else could take it away
                with self._locked(writing=True), suppress(OSError):
                    self._save(self._stored())
            return after
        return self._transact(lambda current: after if current.revision == before.revision else None)

    def update(self, change: Callable[[Memory], Memory]) -> None:
        self._transact(change)

    def warnings(self) -> list[str]:
        found = [f"{path} is damaged and will be set aside at the next change" for path in self._damaged()]
        with suppress(OSError):
            found += [
                f"a damaged state file was set aside as {self.directory / name}. "
                "Check that no hold or stop was lost, then delete it."
                for name in sorted(fnmatch.filter(os.listdir(self.directory), "state*.damaged-*"))
            ]
        return [self.problem, *found] if self.problem else found

    def _transact(self, change: Callable[[Memory], Memory | None]) -> Memory | None:
        with self._locked(writing=True):
            stored = self._stored()
            current = self._newest(stored)
            changed = change(current)
            if changed is None:
                return None
            changed = replace(changed, revision=current.revision + 1)
            try:
                self._save(changed)
            except OSError as error:
                # Control goes on: this process at least remembers.
                self._unsaved = (stored.revision, changed)
                lasts = "outlast a reboot" if self._write_spare(changed) else "last"
                cure = _CURES.get(error.errno or 0, "Check the disk.")
                self.problem = f"cannot save to {self.directory} ({error.strerror}), so orders will not {lasts}. {cure}"
            return changed

    def _save(self, memory: Memory) -> None:
        self._write(memory)
        self._unsaved, self.problem = None, ""
        self._drop_spare()

    def _has_spare(self) -> bool:
        return any(map(os.path.exists, self._spares))

    def _write_spare(self, memory: Memory) -> bool:
        for path in self._spares:
            with suppress(OSError):
                files.write_atomically(path, msgspec.json.encode(memory))
                return True
        return False

    def _drop_spare(self) -> None:
        for path in self._spares:
            with suppress(OSError):
                path.unlink()

    def _newest(self, stored: Memory) -> Memory:
        unsaved = self._unsaved
        return unsaved[1] if unsaved and unsaved[0] == stored.revision else stored

    def _stored(self) -> Memory:
        copies = [copy for path in (self._main, self._mirror, *self._spares) if (copy := self._read(path)[0])]
        return max(copies, key=lambda copy: copy.revision, default=Memory())

    def _damaged(self) -> list[Path]:
        return [self._main] if self._read(self._main)[1] else []

    @staticmethod
    def _read(path: Path) -> tuple[Memory | None, bool]:
        """The contents, and whether the file is damaged."""
        try:
            with path.open("rb") as file:
                return _decoder.decode(file.read(_MIRROR_BYTES * 32).removeprefix(b"\xef\xbb\xbf")), False
        except OSError:
            return None, False
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None, True

    def _write(self, memory: Memory) -> None:
        data = msgspec.json.format(msgspec.json.encode(memory), indent=1) + b"\n"
        for path in self._damaged():
            path.rename(f"{path}.damaged-{time.strftime('%Y%m%dT%H%M%S')}")
        try:
            files.overwrite(self._mirror, data.ljust(_MIRROR_BYTES))
        except OSError:
            files.write_atomically(self._main, data)
        else:
            with suppress(OSError):
                files.write_atomically(self._main, data)

    @contextmanager
    def _locked(self, *, writing: bool) -> Iterator[None]:
        """Goes ahead without the lock if it cannot be had, because a stop must always work."""
        try:
            if writing:
                files.make_state_dir(self.directory)
            descriptor = files.open_shared(self._lock, 0o660) if writing else os.open(self._lock, os.O_RDONLY)
        except OSError:
            yield
            return
        try:
            deadline = time.monotonic() + _LOCK_SECONDS
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, (fcntl.LOCK_EX if writing else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                    break
                time.sleep(0.005)
            yield
        finally:
            os.close(descriptor)
