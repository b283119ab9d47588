"""What we remember between looks. This is the stored format: add fields with defaults, never rename one."""

from typing import Literal

from msgspec import Struct

from fah_lifecycle.config.model import WorkloadSpec

FORMAT = 1


class Hold(Struct, frozen=True):
    """Nothing starts until the user says so."""

    since: float
    why: str = ""  # empty when the user asked for it


class Pause(Struct, frozen=True):
    """A safety stop. Unlike a hold it ends by itself."""

    why: str
    until: float | None = None  # None: until a reboot or fah-start
    needs_bytes: int | None = None  # it ends early once this much memory is available


class ThreadRestart(Struct, frozen=True):
    at: float
    threads: int


class Order(Struct, frozen=True):
    """The user's latest word: a forced run or a manual stop."""

    run: bool
    since: float
    until: float | None = None  # None: until the next window opens
    by_hand: bool = False  # given to Docker or systemd, not to us


class Seen(Struct, frozen=True):
    """The workload's latest run, as of our last look."""

    workload: WorkloadSpec
    running: bool
    run_id: str = ""
    started_at: float = 0
    confirmed_at: float = 0  # when it was seen running; renewed only once a window has opened since
    stop_asked: bool = False  # by us, so its end is no news


class Lease(Struct, frozen=True):
    """Tells other processes that slow work is under way.

    Unlike a lock it cannot hold up a stop, and it lapses when its owner dies or freezes.
    """

    pid: int
    pid_started: int  # in clock ticks since boot; tells a reused PID apart
    expires: float  # on the monotonic clock


class Leaving(Struct, frozen=True):
    """The host is on its way down."""

    to: Literal["shutdown", "suspend"]
    expires: float  # on the monotonic clock, which stands still in suspend


class Retries(Struct, frozen=True):
    failed_starts: int = 0  # in a row
    restarts: tuple[float, ...] = ()  # when each recent run ended in a fault
    unclean_boots: tuple[float, ...] = ()  # each followed a crash or a power cut in mid-run
    not_before: float = 0
    why: str = ""


class Memory(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    revision: int = 0
    boot_id: str = ""
    hold: Hold | None = None
    pause: Pause | None = None
    order: Order | None = None
    ordered_at: float = 0  # when the user last gave us a command
    rebooted_at: float | None = None  # set while `on_boot: wait` applies
    leaving: Leaving | None = None
    seen: Seen | None = None
    retries: Retries = Retries()
    thread_restarts: dict[str, ThreadRestart] = {}  # the last one for each kind of core
    signalled: tuple[str, ...] = ()  # the units whose cores have had their one SIGINT
    recreate: bool = False  # the next start must make a new container
    launched_at: float | None = None  # when we asked for a start that we have not seen yet
    starting: Lease | None = None
    stopping: Lease | None = None
    unsticking: Lease | None = None  # a stuck unit's own commands are running, on our account
    notes: dict[str, str] = {}
