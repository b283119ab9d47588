"""What every kind of workload can do."""

from collections.abc import Callable
from typing import Protocol

from fah_lifecycle.policy.memory import Seen
from fah_lifecycle.policy.observation import Ending, Sighting

# Told how many bytes of how many have been pulled; answers whether the start is still wanted.
Progress = Callable[[int, int], bool]


class Workload(Protocol):
    prepare_seconds: float  # the longest that `prepare` can take

    def look(self, seen: Seen | None) -> Sighting: ...

    def started_by_policy(self, sighting: Sighting) -> bool:
        """Whether a restart policy, and no person, began this run."""

    def ending(self, seen: Seen, sighting: Sighting) -> Ending: ...

    def prepare(self, progress: Progress) -> list[str]:
        """The slow part of a start, after which nothing runs yet. Returns warnings."""

    def start(self) -> None: ...

    def stop(self, sighting: Sighting) -> bool:
        """Returns when the run has ended: True if that took a SIGKILL."""

    def keep_identity(self, sighting: Sighting) -> None:
        """Saves whatever the client would lose if the workload were removed."""
