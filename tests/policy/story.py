from fah_lifecycle.policy.memory import Memory
from fah_lifecycle.policy.observation import Observation, Sighting
from fah_lifecycle.policy.situation import assess
from tests.support import at, config_of


class Story:
    """Feeds the policy one look after another, carrying the memory along."""

    def __init__(self, config="tariff: pge-ev2-a"):
        self.config = config_of(config)
        self.memory = Memory()
        self.sighting = Sighting(running=False)
        self.boot = ("first", 0)

    def look(self, when, amend=None, **observed):
        now = at(when) if isinstance(when, str) else when
        observation = Observation(
            workload=self.config.workload,
            sighting=self.sighting,
            boot_id=self.boot[0],
            booted_at=self.boot[1],
            monotonic=now,
            **observed,
        )
        self.situation = assess(self.config, now, observation, self.memory, amend)
        self.memory = self.situation.memory
        decision = self.situation.decision
        return decision.run, decision.cause, decision.until

    def runs_since(self, when):
        self.sighting = Sighting(True, f"run at {when}", at(when) if isinstance(when, str) else when)

    def ends(self):
        self.sighting = Sighting(False, self.sighting.run_id, self.sighting.started_at)

    def reboots(self, when):
        self.boot = (when, at(when))
        self.ends()
