"""A seeded year of work units, folded under the real policy. docs/client.md gives the assumptions."""

import math
import random
from bisect import bisect_right
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from fah_lifecycle.config.model import Config
from fah_lifecycle.policy.client.checkpoints import USUAL_INTERVAL
from fah_lifecycle.policy.client.finishing import bonus
from fah_lifecycle.policy.client.state import Card, ClientState, Group, Unit
from fah_lifecycle.policy.client.tending import tend
from fah_lifecycle.policy.memory import Memory
from fah_lifecycle.policy.observation import Observation, Sighting
from fah_lifecycle.policy.situation import assess
from fah_lifecycle.schedule.spans import DAY, HOUR, MINUTE, Span

TIMEOUT, DEADLINE = 2 * DAY, 3 * DAY
CREDIT_AN_HOUR = 20_000
_TRANSFER_SECONDS = MINUTE
_LATE_SECONDS = 5  # the daemon looks a little after what it waits for


class Host(Struct, frozen=True):
    gpus: int
    unit_seconds: tuple[float, float]
    watts: float  # for each GPU, while it folds
    seed: int


@dataclass
class Outcome:
    points: float = 0
    kwh: float = 0
    cost: float | None = 0
    folded_hours: float = 0
    redone_hours: float = 0
    finished_units: int = 0
    expired_units: int = 0


@dataclass
class _Job:
    id: str
    length: float
    assigned_at: float
    resumed_at: float  # when its core started, or will
    done: float = 0  # seconds of work, as of resumed_at
    worked: float = 0  # the same, with what was redone

    def done_by(self, now: float) -> float:
        return self.done + max(now - self.resumed_at, 0)

    @property
    def ends_at(self) -> float:
        return self.resumed_at + self.length - self.done


@dataclass
class _Year:
    config: Config
    host: Host
    span: Span
    outcome: Outcome = field(default_factory=Outcome)

    def __post_init__(self) -> None:
        self.slots = [f"gpu:{index:02}:00:00" for index in range(self.host.gpus)]
        # Each GPU draws from its own stream, so that every strategy meets the same units in the same order.
        self.dice = {slot: random.Random(f"{self.host.seed} {slot}") for slot in self.slots}
        self.jobs: dict[str, _Job] = {}
        self.group = Group("", enabled=tuple(self.slots))
        self.memory = Memory()
        schedule = self.config.schedule
        self.rates = schedule.rates(self.span)

    def fold(self, runs: list[Span], *, tended: bool) -> Outcome:
        for run in runs:
            now = run.start
            for slot, job in list(self.jobs.items()):
                job.resumed_at = now
                if now > job.assigned_at + DEADLINE:
                    self._close(slot, now)
            while now < run.end:
                self._assign(now)
                look_at = self._tend(now, run) if tended else math.inf
                if look_at is None:
                    break
                self._assign(now)  # if that undid a finish
                now = min(run.end, look_at, *(job.ends_at for job in self.jobs.values()))
                for slot in [slot for slot, job in self.jobs.items() if job.ends_at <= now]:
                    self._meter(self.jobs[slot].resumed_at, now)
                    self._close(slot, now)
            self._stop(now)
        return self.outcome

    def _assign(self, now: float) -> None:
        for slot, dice in self.dice.items():
            if slot not in self.jobs and not self.group.finish and not self.group.paused:
                length = dice.uniform(*self.host.unit_seconds)
                self.jobs[slot] = _Job(f"{dice.getrandbits(64):016x}", length, now, now + _TRANSFER_SECONDS)

    def _close(self, slot: str, now: float) -> None:
        job = self.jobs.pop(slot)
        factor = bonus(now - job.assigned_at, TIMEOUT, DEADLINE)
        self.outcome.points += CREDIT_AN_HOUR * job.length / HOUR * factor
        self.outcome.finished_units += bool(factor)
        self.outcome.expired_units += not factor

    def _stop(self, now: float) -> None:
        for job in self.jobs.values():
            self._meter(job.resumed_at, now)
            reached, interval = job.done_by(now), job.length * USUAL_INTERVAL
            job.worked += reached - job.done
            job.done = (reached + 1e-6) // interval * interval
            self.outcome.redone_hours += max(reached - job.done, 0) / HOUR

    def _meter(self, start: float, end: float) -> None:
        hours, outcome = max(end - start, 0) / HOUR, self.outcome
        outcome.folded_hours += hours
        outcome.kwh += hours * self.host.watts / 1000
        for index in range(bisect_right(self.rates, start, key=lambda rate: rate.span.end), len(self.rates)):
            span, _, price, *_ = self.rates[index]
            if span.start >= end or not hours:
                break
            kwh = (min(span.end, end) - max(span.start, start)) / HOUR * self.host.watts / 1000
            outcome.cost = None if price is None or outcome.cost is None else outcome.cost + kwh * price

    def _tend(self, now: float, run: Span) -> float | None:
        """When to look again, or None if the policy stops the workload."""
        sighting = Sighting(True, str(run.start), run.start)
        observation = Observation(
            workload=self.config.workload, sighting=sighting, boot_id="1", booted_at=0, monotonic=now
        )
        while True:
            situation = assess(self.config, now, observation, self.memory)
            plan = tend(situation, self._client(now), {})
            self.memory = plan.memory
            if not situation.decision.run or plan.memory.rest_until:
                return None
            if not plan.changes:
                break
            self.group = replace(self.group, **plan.changes[""])
        # The daemon looks twice a minute. Of those looks, only these can change anything.
        due = [job.ends_at - 10 * MINUTE for job in self.jobs.values()]
        due += [job.resumed_at + 11 * MINUTE for job in self.jobs.values()]
        due += [now + 11 * MINUTE] * (len(self.jobs) < len(self.slots) and not self.group.finish)
        due += [plan.look_at + _LATE_SECONDS] if plan.look_at is not None else []
        return min((at for at in due if at > now), default=math.inf)

    def _client(self, now: float) -> ClientState:
        if self.group.finish and not self.jobs:
            self.group = replace(self.group, paused=True, finish=False)
        units = tuple(
            Unit(
                id=job.id,
                gpus=(slot,),
                progress=math.floor(job.done_by(now) / job.length * 1000 + 1e-6) / 1000,
                running_since=min(job.resumed_at, now),
                earlier_seconds=job.worked,
                credit=CREDIT_AN_HOUR * job.length / HOUR,
                assigned_at=job.assigned_at,
                timeout=TIMEOUT,
                deadline=DEADLINE,
            )
            for slot, job in self.jobs.items()
        )
        return ClientState(cards=tuple(map(Card, self.slots)), groups=(self.group,), units=units)


def simulate(config: Config, host: Host, span: Span) -> dict[str, Outcome]:
    runs = config.schedule.runs(span)
    return {
        "always_on": _Year(config, host, span).fold([span], tended=False),
        "fixed_timers": _Year(config, host, span).fold(runs, tended=False),
        "this_config": _Year(config, host, span).fold(runs, tended=True),
    }
