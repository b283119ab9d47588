"""Processes, read from /proc and the cgroup tree. Any of them may vanish between two reads."""

import os
from contextlib import suppress
from functools import cache

from fah_lifecycle.config.model import CORE_PREFIX
from fah_lifecycle.policy.sample import HostSize, Process

PROC = "/proc"
CGROUPS = "/sys/fs/cgroup"
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


def read(path: str) -> bytes:
    """Empty if the file is gone. A third of the cost of open().read(), which tells at one look a second."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return b""
    try:
        data = os.read(descriptor, 4096)
        while len(data) >= 2048 and (more := os.read(descriptor, 65536)):
            data += more
        return data
    except OSError:
        return b""
    finally:
        os.close(descriptor)


def process(pid: int) -> Process | None:
    """None once it has exited. All fields come from one read, so they are of one process."""
    head, _, tail = read(f"{PROC}/{pid}/stat").rpartition(b") ")  # the name may hold spaces and brackets
    fields = tail.split(None, 22)
    if len(fields) < 22 or (fields[0] in (b"Z", b"X") and int(fields[17]) <= 1):
        return None
    name = head.partition(b"(")[2].decode(errors="replace")
    return Process(pid, name, int(fields[19]), int(fields[1]), int(fields[17]), int(fields[21]) * _PAGE_BYTES)


def is_alive(pid: int, started: int) -> bool:
    found = process(pid)
    return found is not None and found.started == started


def family(root: int | None, cgroup: str | None = None) -> list[Process]:
    """A workload's processes: those in its cgroup where it has one, else its root and descendants."""
    if cgroup and (pids := _cgroup_pids(CGROUPS + cgroup)):
        return [found for pid in pids if (found := process(pid))]
    members = [found] if root and (found := process(root)) else []
    for member in members:  # grows as we go
        children = (process(pid) for pid in _children(member.pid))
        members.extend(child for child in children if child and child.parent == member.pid)
    return members


def _cgroup_pids(directory: str) -> list[int]:
    pids = [int(pid) for pid in read(f"{directory}/cgroup.procs").split()]
    with suppress(OSError):
        if os.stat(directory).st_nlink > 2:  # it has subdirectories
            with os.scandir(directory) as entries:
                pids += [pid for entry in entries if entry.is_dir() for pid in _cgroup_pids(entry.path)]
    return pids


def _children(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"{PROC}/{pid}/task")
    except OSError:
        return []
    return [int(child) for tid in threads for child in read(f"{PROC}/{pid}/task/{tid}/children").split()]


def cgroup_named(pid: int, marker: str) -> str | None:
    """The process's cgroup, up to the level whose name holds `marker`. None on cgroup v1."""
    for line in read(f"{PROC}/{pid}/cgroup").decode(errors="replace").splitlines():
        if line.startswith("0::") and marker in line:
            head, _, tail = line[3:].partition(marker)
            return head + marker + tail.partition("/")[0]
    return None


def all_processes() -> list[Process]:
    return [found for name in os.listdir(PROC) if name.isdigit() and (found := process(int(name)))]


def cores(members: list[Process]) -> list[Process]:
    return [member for member in members if member.name.startswith(CORE_PREFIX)]


def available_bytes() -> int | None:
    figure = read(f"{PROC}/meminfo").partition(b"MemAvailable:")[2].split(None, 1)
    return int(figure[0]) * 1024 if figure else None


def host_size() -> HostSize:
    # OpenMM counts the CPUs that are online, whatever the affinity or the container's quota.
    return HostSize(os.sysconf("SC_NPROCESSORS_ONLN"), os.sysconf("SC_PHYS_PAGES") * _PAGE_BYTES)


@cache
def boot_id() -> str:
    return read(f"{PROC}/sys/kernel/random/boot_id").decode().strip()


def seconds_since_boot() -> float:
    """Counted from the start of PID 1, which is right inside a system container too."""
    init = process(1)
    return float(read(f"{PROC}/uptime").split()[0]) - (init.started / TICKS_PER_SECOND if init else 0)
