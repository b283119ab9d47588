import pytest
from msgspec.structs import replace

from fah_lifecycle.policy.memory import Retries
from fah_lifecycle.policy.orders import order_hold
from fah_lifecycle.policy.startd import ProductionClaim, Reading, next_command, take_in
from tests.policy.story import Story
from tests.support import at

GPU_JOB, CPU_JOB = ProductionClaim("job 1.0", ("GPU-aaaa0000",)), ProductionClaim("job 2.0")


class Shared(Story):
    def __init__(self, keys):
        super().__init__(f"tariff: pge-ev2-a\ncondor: {{{keys}}}")
        self.look("00:00")

    def sees(self, when, state, *claims, has_gpus=True, amend=None):
        """Why it folds or does not, and the command that is due."""
        self.memory = take_in(self.memory, self.config.condor, Reading(state, claims, has_gpus), at(when))
        run, cause, _ = self.look(when, amend)
        command, self.memory = next_command(self.situation)
        return run or cause, command


def test_window_mode_goes_by_the_window_with_its_lead_and_not_by_a_hold():
    story = Shared("mode: window, lead: 30m")
    assert story.sees("12:00", "on", amend=order_hold) == ("hold", None)
    assert story.sees("14:27", "on") == ("hold", None)
    assert story.sees("14:28", "on") == ("hold", "off")
    assert story.sees("14:28:02", "on") == ("hold", None)
    assert story.sees("14:28:06", "on") == ("hold", "off"), "it was only sent"
    assert story.sees("16:00", "off") == ("hold", None)
    assert story.sees("17:00", "on") == ("hold", "off"), "the master has restarted"
    assert story.sees("2026-07-16 00:01", "off") == ("hold", "on")
    assert story.sees("2026-07-16 00:02", "on") == ("hold", None)
    assert story.memory.switch is None


def test_a_startd_that_someone_else_turned_off_is_left_off():
    story = Shared("mode: window")
    assert story.sees("16:00", "stopping", CPU_JOB) == ("schedule", None)
    assert story.sees("2026-07-16 00:01", "off") == (True, None)


def test_a_peaceful_off_that_outlasts_a_window_is_asked_for_again():
    story = Shared("mode: window")
    story.sees("15:00", "on", CPU_JOB)
    assert story.sees("2026-07-16 00:01", "stopping", CPU_JOB) == (True, "on")
    assert story.sees("2026-07-16 09:00", "stopping", CPU_JOB) == (True, None)
    assert story.sees("2026-07-16 15:00", "stopping", CPU_JOB) == ("schedule", "off")


@pytest.mark.parametrize(
    ("deadline", "commands"),
    [("", ["off", None, None]), ("2h", ["off", None, "fast"]), ("0", ["graceful", "fast", "fast"])],
)
def test_production_is_evicted_only_at_a_deadline(deadline, commands):
    story = Shared(f"mode: exclusive, deadline: {deadline}")
    looks = (("01:00", "on"), ("02:59", "stopping"), ("03:01", "stopping"))
    assert [story.sees(when, state, CPU_JOB) for when, state in looks] == [("production", each) for each in commands]
    assert story.sees("03:02", "off") == (True, None)


def test_exclusive_mode_turns_on_only_after_folding_has_stopped():
    story = Shared("mode: exclusive, lead: 1h")
    assert story.sees("2026-07-14 23:30", "on") == ("schedule", "off")
    assert story.sees("00:01", "stopping") == ("startd", None)
    assert story.sees("00:02", "off") == (True, None)
    story.runs_since("00:02")
    assert story.sees("14:58", "off") == ("schedule", None)
    story.ends()
    assert story.sees("14:59", "off") == ("schedule", "on")


def test_removing_the_mode_undoes_our_off():
    story = Shared("mode: window")
    story.sees("16:00", "on")
    story.config = Story().config
    assert story.sees("16:01", "off")[1] == "on"


@pytest.mark.parametrize(
    ("uses", "claim", "has_gpus", "folds"),
    [
        ("", GPU_JOB, True, False),
        ("", CPU_JOB, True, True),
        ("", CPU_JOB, False, False),
        ("[GPU, cpu]", CPU_JOB, True, False),
        ("GPU-bbbb1111", GPU_JOB, True, True),
        ("GPU-aaaa0000-1111-2222", GPU_JOB, True, False),
    ],
)
def test_only_a_claim_on_what_folding_uses_stops_it(uses, claim, has_gpus, folds):
    story = Shared(f"mode: backfill, uses: {uses}")
    assert story.sees("01:00", "on", claim, has_gpus=has_gpus) == (folds or "production", None)


def test_the_quiet_time_follows_only_a_claim():
    story = Shared("mode: backfill")
    assert story.sees("00:01", "on")[0] is True
    story.sees("01:00", "on", GPU_JOB)
    assert [story.sees(when, "on")[0] for when in ("02:00", "02:04", "02:05")] == ["production", "production", True]


def test_a_startd_that_cannot_be_read_is_not_taken_for_idle():
    story = Shared("mode: backfill")
    assert story.sees("01:00", "unknown")[0] == "startd"
    assert story.sees("01:01", "absent")[0] is True
    story.runs_since("01:01")
    assert [story.sees(when, "unknown")[0] for when in ("02:00:00", "02:00:29", "02:00:31")] == [True, True, "startd"]


def test_a_deadline_counts_from_the_latest_off():
    story = Shared("mode: window, deadline: 1h")
    story.sees("15:00", "on"), story.sees("15:01", "off"), story.sees("20:00", "on", CPU_JOB)
    assert [story.sees(when, "stopping", CPU_JOB)[1] for when in ("20:01", "21:00")] == [None, "fast"]


def test_an_off_that_was_denied_gives_no_claim_on_someone_elses():
    story = Shared("mode: window")
    story.sees("15:00", "on")
    story.memory = replace(story.memory, switch=replace(story.memory.switch, was_denied=True))
    assert story.sees("2026-07-16 00:01", "off") == (True, None)


def test_exclusive_mode_gives_the_startd_back_while_there_is_nothing_to_start():
    story = Shared("mode: exclusive")
    story.sees("01:00", "on")
    story.memory = replace(story.memory, retries=Retries(lacks_set_up=True))
    assert story.sees("01:01", "off")[1] == "on"


def test_a_gpu_that_htcondor_does_not_know_is_named_and_every_gpu_counts():
    story = Shared("mode: backfill, uses: CUDA0")
    reading = Reading("on", (GPU_JOB,), True, gpus=frozenset(GPU_JOB.gpus))
    memory = take_in(story.memory, story.config.condor, reading, 0)
    assert (memory.production.why, "names CUDA0" in memory.startd.problem) == ("job 1.0", True)
