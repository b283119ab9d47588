"""SCHEDD_HOST in ~/.condor/user_config. Root does all of this as the user, so a link there leads it nowhere new."""

import os
import pwd
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fah_lifecycle.errors import HostError

_MAX_BYTES = 1_000_000
_SETTING = re.compile(rb"(?im)^([ \t]*SCHEDD_HOST[ \t]*=[ \t]*)([^\r\n]*)")


@contextmanager
def _acting_as(user: pwd.struct_passwd, groups: list[int]) -> Iterator[None]:
    """It holds for the whole process, so no other thread may be at work."""
    if os.geteuid() != 0:
        yield
        return
    own_group, own_groups = os.getegid(), os.getgroups()
    try:
        os.setgroups(groups)
        os.setegid(user.pw_gid)
        os.seteuid(user.pw_uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_group)
        os.setgroups(own_groups)


def _read(path: str | Path) -> tuple[bytes, os.stat_result]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_BYTES:
            raise OSError(0, "not a plain file of under 1 MB")
        return os.read(descriptor, status.st_size), status
    finally:
        os.close(descriptor)


def read_home(user: pwd.struct_passwd) -> str | None:
    """Raises OSError if there is a file that cannot be read."""
    with suppress(FileNotFoundError, NotADirectoryError), _acting_as(user, []):
        found = _SETTING.findall(_read(f"{user.pw_dir}/.condor/user_config")[0])
        return found[-1][1].strip().decode(errors="replace") or None if found else None
    return None


def with_home(text: bytes, schedd: str | None) -> bytes:
    value = (schedd or "").encode()
    if _SETTING.search(text):
        return _SETTING.sub(lambda found: found[1] + value, text)
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    text += newline * (bool(text) and not text.endswith(b"\n"))
    text += newline * text.endswith(b"\\" + newline)  # or ours would continue that line
    return text + b"SCHEDD_HOST = " + value + newline


def write_home(user: pwd.struct_passwd, schedd: str | None) -> None:
    given, groups = Path(user.pw_dir, ".condor/user_config"), os.getgrouplist(user.pw_name, user.pw_gid)
    if os.geteuid() not in (0, user.pw_uid):
        raise HostError(f"only root can assign {user.pw_name}", "Use sudo.")
    temporary = None
    try:
        with _acting_as(user, groups):
            given.parent.mkdir(mode=0o755, exist_ok=True)
            path = Path(os.path.realpath(given))  # a link into the user's dotfiles stays a link
            text, status = _read(path) if path.exists() else (b"", None)
            temporary = path.with_name(f".user_config.{os.urandom(4).hex()}")
            descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            with _acting_as(user, groups):
                file.write(with_home(text, schedd))
                file.flush()
                os.fchmod(descriptor, status.st_mode & 0o777 if status else 0o644)
                os.fsync(descriptor)
            made = os.fstat(descriptor)
            if status and (status.st_uid, status.st_gid) != (made.st_uid, made.st_gid):
                os.fchown(descriptor, status.st_uid, status.st_gid)
        with _acting_as(user, groups):
            temporary.replace(path)
    except OSError as error:
        with suppress(OSError), _acting_as(user, groups):
            if temporary:
                temporary.unlink()
        raise HostError(f"cannot write {given} as {user.pw_name}: {error.strerror}", "Check its owner.") from None
