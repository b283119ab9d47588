"""What we remember between looks. This is the stored format: add fields with defaults, never rename one."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fah_lifecycle.config.model import WorkloadSpec
from fah_lifecycle.policy.client.state import Card, Group

FORMAT = 1
# So that the memory always fits in its mirror.
_KEPT_EVENTS = 32
_REASON_CHARACTERS = 300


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


# In the order in which they follow from one another.
EventKind = Literal["override", "failed_start", "stop", "recovery", "hold", "start", "unit", "lost_unit", "lost_gpu"]


class Event(Struct, frozen=True, omit_defaults=True):
    at: float
    kind: EventKind
    reason: str
    ran_since: float | None = None  # on a stop whose time is known
    points: int | None = None


class Seen(Struct, frozen=True):
    """The workload's latest run, as of our last look."""

    workload: WorkloadSpec
    running: bool
    run_id: str = ""
    started_at: float = 0
    confirmed_at: float = 0  # when it was seen running; renewed only once a window has opened since
    stop_asked: bool = False  # by us, so its end is no news
    stop_why: str = ""  # set once we have tried to stop it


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
    why: str = ""  # of the present wait
    restart_why: str = ""
    lacks_set_up: bool = False  # there is nothing to start yet


class Claim(Struct, frozen=True):
    """We told a group to take no new unit, and so may tell it to go on."""

    until: float | None = None  # the edge that `finish: auto` did it for
    confirmed: bool = False
    overruled: bool = False  # by the user, in the client
    resume: bool = False  # a pause is ours too, even with units left


class Drain(Struct, frozen=True):
    """`fah-stop --finish`, and the stop that is to follow."""

    hold: bool = False
    until: float | None = None
    seconds: float | None = None  # instead of `until`, from the drain's end


class Measured(Struct, frozen=True, array_like=True):
    unit: str
    seconds: int
    credit: int
    timeout: int
    deadline: int


class Mark(Struct, frozen=True, array_like=True):
    """Where a unit stood early in its present run."""

    running_since: float
    at: float
    progress: float


class Swap(Struct, frozen=True):
    phase: Literal["draining", "ready", "confirming"]
    since: float
    # What was there before it.
    cards: tuple[Card, ...] = ()
    groups: tuple[Group, ...] = ()
    unusable: tuple[str, ...] = ()
    hold: Hold | None = None
    order: Order | None = None
    unconfirmed: tuple[str, ...] = ()


class Errand(Struct, frozen=True):
    """A `fah swap` command needs the client running for a moment."""

    goal: Literal["begin", "end", "abort", "repair"]
    lease: Lease
    force: bool = False
    dump: tuple[str, ...] = ()


StartdState = Literal["on", "stopping", "off", "absent", "unknown"]  # absent: HTCondor is not running at all


class StartdSeen(Struct, frozen=True):
    state: StartdState
    since: float
    jobs: tuple[str, ...] = ()  # production's, in words
    problem: str = ""


class Switch(Struct, frozen=True):
    """We turned the startd off, and so may turn it on."""

    since: float
    asked: Literal["off", "graceful", "fast", "on"]
    asked_at: float
    tries: int = 0  # since that last showed an effect
    was_denied: bool = False  # so if it is off, that is not our doing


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
    recreated: dict[str, float] = {}  # when that was last tried, by the kind of breach
    recreate: bool = False  # the next start must make a new container
    launched_at: float | None = None  # when we asked for a start that we have not seen yet
    launch_why: str = ""
    starting: Lease | None = None
    stopping: Lease | None = None
    unsticking: Lease | None = None  # a stuck unit's own commands are running, on our account
    giving_way: Pause | None = None
    production: Pause | None = None  # with no end while the claim lasts, and then the quiet time
    startd: StartdSeen | None = None
    switch: Switch | None = None
    rest_until: float | None = None  # stopped after the last checkpoint before this edge
    undisturbed_until: float = 0  # the user wants folding right up to this edge
    claims: dict[str, Claim] = {}  # by group
    drain: Drain | None = None
    swap: Swap | None = None
    errand: Errand | None = None
    lengths: dict[str, tuple[Measured, ...]] = {}  # by GPU
    marks: dict[str, Mark] = {}  # by GPU
    braked: tuple[str, ...] = ()  # groups that the client has paused itself, which it forgets at a restart
    client_id: str = ""
    client_changed_at: float | None = None
    notes: dict[str, str] = {}
    events: tuple[Event, ...] = ()  # the latest, for the ledger to copy


def noted(memory: Memory, topic: str, text: str) -> Memory:
    """Sets a lasting warning; empty text clears it."""
    notes = {key: value for key, value in memory.notes.items() if key != topic}
    return replace(memory, notes=notes | {topic: text} if text else notes)


def logged(memory: Memory, *events: Event) -> Memory:
    short = (replace(event, reason=event.reason[:_REASON_CHARACTERS]) for event in events)
    return replace(memory, events=(*memory.events, *short)[-_KEPT_EVENTS:]) if events else memory
