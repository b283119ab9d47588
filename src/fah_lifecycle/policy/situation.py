"""One look at the host with all that follows from it, down to the next step."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from fah_lifecycle.config.model import Config
from fah_lifecycle.policy.decide import Decision, decide
from fah_lifecycle.policy.learn import learn
from fah_lifecycle.policy.memory import Memory
from fah_lifecycle.policy.observation import Observation

Step = Literal["none", "start", "stop", "wait", "look"]
Amendment = Callable[[Memory, float], Memory]


class Situation(Struct, frozen=True):
    config: Config
    now: float
    observation: Observation
    memory: Memory
    decision: Decision

    @property
    def running(self) -> bool | None:
        return self.observation.sighting.running

    @property
    def step(self) -> Step:
        """To wait is to let another process finish what it has begun."""
        memory = self.memory
        if self.running is None:
            return "none"
        if self.running:
            # A stop once begun is seen through, whatever is wanted by now.
            if self.decision.run and not (memory.seen and memory.seen.stop_asked):
                return "none"
            return "wait" if memory.stopping else "stop"
        if self.observation.workload != self.config.workload:
            return "look"  # the workload of an earlier config has ended; now for the present one
        if not self.decision.run:
            # A starter that is still pulling will decide again by itself. One that has launched will not.
            return "wait" if memory.starting and memory.launched_at is not None else "none"
        return "wait" if memory.starting or memory.stopping or memory.unsticking else "start"


def assess(
    config: Config, now: float, observation: Observation, memory: Memory, amend: Amendment | None = None
) -> Situation:
    """`amend` is a command's override. It comes after what we learn, since it is the later word."""
    memory = learn(config, now, observation, memory)
    if amend:
        memory = amend(memory, now)
    return Situation(config, now, observation, memory, decide(config, now, observation, memory))
