"""The client's state, cut down to what we use. The passkey never gets this far."""

from msgspec import Struct

_MEASURED_SECONDS = 600
_GUESSED_SHARE = 0.2  # of the timeout: the client's estimate until a core first reports

CPU = "cpu"
CLIENT_START_SECONDS = 60  # until then, a client that cannot be reached is no news


# Cards and groups are stored with a swap: add fields with defaults, never rename one.
class Card(Struct, frozen=True):
    id: str  # names the slot, not the card
    uuid: str = ""
    description: str = ""
    supported: bool = True

    @property
    def label(self) -> str:
        return f"{self.id} ({self.description})" if self.description else self.id


class Group(Struct, frozen=True):
    name: str
    paused: bool = False
    finish: bool = False
    cpus: int = 0
    enabled: tuple[str, ...] = ()
    disabled: tuple[str, ...] = ()
    failed: str = ""  # set when the client has paused the group itself, as a brake
    lost_units: int = 0

    @property
    def label(self) -> str:
        return f"group {self.name!r}" if self.name else "the default group"


class Unit(Struct, frozen=True):
    id: str
    state: str = "RUN"
    group: str = ""
    gpus: tuple[str, ...] = ()
    progress: float = 0
    running_since: float | None = None  # a core is alive exactly while this is set
    earlier_seconds: float = 0  # of its finished runs
    eta_seconds: float | None = None
    ppd: int | None = None
    pause_reason: str = ""
    # None until its core first starts.
    project: int | None = None
    credit: float | None = None
    assigned_at: float | None = None
    timeout: float | None = None  # seconds after it was assigned
    deadline: float | None = None
    timed_length: float | None = None  # by us, over the present run
    # Once it has finished.
    result: str = ""
    ended_at: float | None = None

    @property
    def slot(self) -> str:
        return self.gpus[0] if self.gpus else CPU

    def length(self, now: float) -> float | None:
        """Seconds of folding from start to end, if that can be told yet."""
        if self.timed_length:  # the other two count work that was redone
            return self.timed_length
        worked = self.earlier_seconds + (now - self.running_since if self.running_since else 0)
        if worked >= _MEASURED_SECONDS and self.progress >= 0.01:
            return worked / self.progress
        if not self.eta_seconds or not 0 < self.progress < 1:
            return None
        estimate = self.eta_seconds / (1 - self.progress)
        is_guess = self.timeout and abs(estimate / (_GUESSED_SHARE * self.timeout) - 1) < 0.02
        return None if is_guess else estimate

    def seconds_left(self, now: float) -> float | None:
        length = self.length(now)
        return length and length * (1 - self.progress)


class ClientState(Struct, frozen=True):
    version: str = ""
    id: str = ""
    cards: tuple[Card, ...] = ()
    groups: tuple[Group, ...] = ()
    units: tuple[Unit, ...] = ()

    @property
    def live_cards(self) -> dict[str, Card]:
        return {card.id: card for card in self.cards if card.supported}

    def phantoms(self, group: Group) -> list[str]:
        """Enabled but missing. One of these halts its whole group."""
        return [gpu for gpu in group.enabled if gpu not in self.live_cards]

    def is_stranded(self, unit: Unit) -> bool:
        """Bound to a GPU that is gone or switched off. Such a unit never moves, and blocks `finish`."""
        usable = {gpu for group in self.groups if group.name == unit.group for gpu in group.enabled}
        return unit.state in ("DOWNLOAD", "CORE", "RUN") and not set(unit.gpus) <= usable & self.live_cards.keys()

    def in_hand(self, group: Group) -> list[Unit]:
        """Its work, less what is only being asked for. A pause ends that, but not at once."""
        asking = ("ASSIGN", "DOWNLOAD") if group.paused else ("ASSIGN",)
        return [unit for unit in self.work_of(group) if unit.state not in asking]

    def work_of(self, group: Group) -> list[Unit]:
        """The units that the group can still finish."""
        return [u for u in self.units if u.group == group.name and u.state != "DONE" and not self.is_stranded(u)]
