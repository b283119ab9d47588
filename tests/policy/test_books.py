"""Events, energy and faults, as pure functions."""

import pytest
from msgspec.structs import replace

from fah_lifecycle.policy import outbox
from fah_lifecycle.policy.chronicle import chronicle
from fah_lifecycle.policy.client.results import unit_events
from fah_lifecycle.policy.client.state import ClientState, Group, Unit
from fah_lifecycle.policy.faults import Faults, Signs, review
from fah_lifecycle.policy.memory import Claim, Event, logged
from fah_lifecycle.policy.metering import Use, by_quarter, unbooked_runs, use_between
from fah_lifecycle.policy.observation import Ending, Sighting
from fah_lifecycle.policy.orders import order_hold, order_start, order_stop
from fah_lifecycle.policy.sample import Gpu, GpuReading
from fah_lifecycle.schedule.spans import DAY, HOUR, Span, total
from tests.policy.story import Story
from tests.support import at, config_of


class Told(Story):
    """Also keeps the events and the faults."""

    def __init__(self, *config):
        super().__init__(*config)
        self.faults = Faults()

    def look(self, *arguments, **observed):
        before = self.memory
        super().look(*arguments, **observed)
        self.memory = chronicle(before, self.memory, self.situation)
        return [(event.kind, event.reason) for event in self.memory.events[len(before.events) :]]

    def news(self, when, amend=None, **signs):
        self.look(when, amend)
        before, self.faults = self.faults.raised, review(self.faults, Signs(self.situation, **signs))
        now = self.faults.raised
        return [f"+{now[key].kind}" for key in now if key not in before] + [
            f"-{before[key].kind}" for key in before if key not in now
        ]


def test_each_change_is_told_once_with_its_reason():
    story = Told()
    assert story.look("01:00") == []
    story.runs_since("01:01")
    assert story.look("01:02", started_by_hand=True) == [
        ("override", "forced run (by hand) until 2026-07-15T02:01:00-07:00"),
        ("start", "started by hand"),
    ]
    assert story.look("03:00") == []
    story.ends()
    assert story.look("04:00", ending=Ending("crashed", at("03:30"), "it exited")) == [
        ("stop", "it exited"),
        ("recovery", "it exited; going to start it again"),
    ]
    assert unbooked_runs(story.memory, at("02:00"), at("04:00"), is_running=False) == [(at("02:00"), at("03:30"))]
    assert story.look("05:00", order_hold) == [("override", "hold (fah-stop --hold)")]
    assert story.look("05:01", order_start) == [("override", "the hold was lifted")]
    assert story.look("05:02", order_start) == []


def test_the_time_that_a_power_cut_leaves_open_is_not_counted_as_folding():
    story = Told()
    story.runs_since("01:00")
    story.look("01:00")
    story.reboots("20:00")
    assert [kind for kind, _ in story.look("20:01")] == ["stop"]
    assert unbooked_runs(story.memory, at("02:00"), at("20:01"), is_running=False) == []


def watts_between(first, second, seconds=5, base=0):
    use = use_between(first, replace(second, taken_at=seconds), 1000, base)
    return use and use.joules / total([use.span])


def cards(*fields, **reading):
    return GpuReading(
        tuple(Gpu(n, f"u{n}", power_watts=w, energy_joules=j) for n, (w, j) in enumerate(fields)), **reading
    )


@pytest.mark.parametrize(
    ("first", "second", "options", "watts"),
    [
        (cards((100, 1000)), cards((100, 2000)), {}, 200),
        (cards((100, None), (None, 1)), cards((300, None), (None, 51)), {"base": 90}, 300),
        (cards((100, 9e9)), cards((100, 7)), {}, 100),  # the driver was reloaded
        (cards((100, 1)), cards((100, 9e15)), {}, 100),
        (cards(), cards(), {"base": 65}, 65),
        (cards((100, None), (9, None)), GpuReading((Gpu(0, "u0", power_watts=100), Gpu(1, lost=True))), {}, 100),
        (cards(), cards(), {}, None),
        (cards((100, 0), (None, None)), cards((100, 500), (None, None)), {"base": 90}, None),
        (cards((100, 0)), cards(problem="NVML hangs"), {"base": 90}, None),
        (cards((100, 0)), cards((100, 5000)), {"seconds": 600}, None),
    ],
)
def test_energy_is_the_counter_else_the_power_else_unknown(first, second, options, watts):
    assert watts_between(first, second, **options) == watts


def test_energy_is_priced_on_each_side_of_an_edge_within_a_quarter():
    schedule = config_of(
        "timezone: UTC\ntariff: {periods: {peak: 12:05-18:05}, otherwise: cheap, prices: {peak: 0.5, cheap: 0.1}}"
    ).schedule
    run = Span(at("2026-07-15T12:00Z"), at("2026-07-15T12:20Z"))
    first, second = by_quarter(schedule, [run], [Use(run, 4 * 3.6e6)]).values()
    assert (first.run_seconds, first.dear_seconds, second.dear_seconds) == (900, 600, 300)
    assert (first.kwh, first.cost, first.average_cost) == pytest.approx((3, 0.1 + 2 * 0.5, 3 * 0.2))


@pytest.mark.parametrize(
    ("config", "hours"),
    [
        ("tariff: ev2a", 9),
        ("tariff: ev2a\nschedule: {windows: 00:00-06:15}", 9),
        ("tariff: ev2a\nschedule: {cheapest_hours: 2}", 9),
        ("tariff: ev2a\nschedule: {also: 17:00-18:00}", 9),
        ("tariff: ev2a\nschedule: {periods: all}", 0),
        ("timezone: America/Los_Angeles\nschedule: {windows: 00:00-06:00}", 18),
    ],
)
def test_dear_is_what_the_price_rules_refuse(config, hours):
    assert total(config_of(config).schedule.dear(Span(at("00:00"), at("00:00") + DAY))) == hours * HOUR


def test_units_are_credited_lost_or_never_begun():
    terms = {"project": 7, "credit": 1000, "assigned_at": 100, "timeout": 2 * DAY, "deadline": 3 * DAY}
    units = [
        Unit("a", result="credited", ended_at=100 + 6 * HOUR, **terms),
        Unit("b", result="expired", ended_at=5, earlier_seconds=60),
        Unit("c", result="aborted", ended_at=6),
        Unit("d", result="retries", ended_at=7),
        Unit("e", result="retries", ended_at=8, **terms),
    ]
    assert [(e.kind, e.points) for e in unit_events(units)] == [
        ("unit", 3000),
        ("lost_unit", None),
        ("lost_unit", None),
    ]


def test_an_open_window_with_nothing_folding_is_told_once_after_patience():
    story = Told()
    assert story.news("00:02") == story.news("00:06") == []
    assert story.news("00:07") == ["+idle"]
    story.runs_since("00:08")
    assert story.news("00:09") == []
    assert story.news("00:10", cores=1) == ["-idle"]
    story.memory = replace(story.memory, claims={"": Claim(until=at("14:58"))})
    assert story.news("13:00") == story.news("14:00") == []


def test_what_the_user_or_the_schedule_wants_stopped_is_not_idle():
    story = Told()
    assert story.news("01:00", order_stop) == story.news("02:00") == story.news("20:00") == []
    assert story.news("20:01", order_hold) == ["+hold"]
    assert story.news("21:00") == []
    assert story.news("21:01", order_start) == ["-hold"]


@pytest.mark.parametrize("is_blind", [False, True])
def test_a_run_into_the_peak_is_dear_also_when_docker_cannot_be_asked(is_blind):
    story = Told()
    story.runs_since("14:00")
    assert story.news("14:00", cores=1) == []
    story.sighting = Sighting(None, problem="Docker does not answer") if is_blind else story.sighting
    assert story.news("14:59") == story.news("15:00") == []
    assert story.news("15:05") == ["+dear"]


def test_a_lost_gpu_or_unit_does_not_clear_just_because_nothing_runs():
    story, lost = Told(), [Event(at("19:00"), "lost_unit", "unit a was lost")]
    assert story.news("20:00", gpus=GpuReading((Gpu(0, lost=True),)), finished=lost) == ["+lost_gpu", "+lost_unit"]
    assert story.news("21:00") == []
    phantom = ClientState(groups=(Group("", enabled=("gpu:01:00:00",)),))
    assert story.news("22:00", gpus=GpuReading(), client=phantom, finished=lost) == []
    mended = {"gpus": GpuReading((Gpu(0),)), "finished": [*lost, Event(at("22:30"), "unit", "b")]}
    assert story.news("23:00", **mended) == ["-lost_gpu", "-lost_unit"]


def test_a_lost_gpu_does_not_clear_while_only_the_client_can_be_read():
    story = Told()
    assert story.news("20:00", gpus=GpuReading((Gpu(0, lost=True),))) == ["+lost_gpu"]
    assert story.news("20:01", gpus=GpuReading(problem="NVML hangs"), client=ClientState()) == []


def test_recoveries_in_quick_succession_are_one_fault_however_late_they_are_seen():
    story = Told()
    story.runs_since("01:00")
    story.memory = logged(story.memory, Event(at("01:00"), "recovery", "a leak"))
    assert story.news("01:30", cores=1) == ["+recovery"]
    story.memory = logged(story.memory, Event(at("01:31"), "recovery", "another"))
    assert story.news("01:32", cores=1) == story.news("01:35", cores=1) == []
    assert story.news("01:37", cores=1) == ["-recovery"]
    assert story.news("01:38", cores=1) == []


def test_a_loss_is_told_even_if_a_unit_has_been_credited_since():
    story, finished = Told(), [Event(at("19:00"), "lost_unit", "a was lost"), Event(at("19:01"), "unit", "b")]
    assert [story.news(when, finished=finished) for when in ("20:00", "20:01", "20:02")] == [
        ["+lost_unit"],
        ["-lost_unit"],
        [],
    ]


def test_letters_keep_their_order_for_each_target_and_have_a_budget():
    firing, cleared = (outbox.Alert("h", "hold", state, "", "", "") for state in ("firing", "cleared"))
    letters, now, sent = [outbox.Letter(alert, to) for alert in (firing, cleared) for to in ("dead", "live")], 0, []
    while letters:
        for letter in outbox.due(letters, now):
            sent.append((letter.target, letter.alert.state, now))
            letters = outbox.after_try(letters, letter, "refused" * (letter.target == "dead"), now)
        now += 5
    assert [each[1:] for each in sent if each[0] == "live"] == [("firing", 0), ("cleared", 5)]
    assert [state for target, state, _ in sent if target == "dead"] == ["firing"] * 30 + ["cleared"] * 30
    waiting = outbox.Letter(firing, "dead", tries=9, not_before=HOUR)
    assert not outbox.due([waiting], 1)
    assert [letter.alert for letter in outbox.due(outbox.post([waiting], [outbox.Letter(cleared, "dead")]), 1)] == [
        firing
    ]
