from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from fah_lifecycle.config.tariffs import preset, preset_names
from fah_lifecycle.schedule.calendar import on_calendar
from fah_lifecycle.schedule.wallclock import local_days, next_reading
from tests.support import PACIFIC, at, config_of


def runs(text, day="2026-07-15", days=1):
    schedule = config_of(text).schedule
    found = schedule.runs(local_days(date.fromisoformat(day), days, schedule.zone))
    return ["-".join(f"{datetime.fromtimestamp(edge, schedule.zone):%H:%M}" for edge in run) for run in found]


def hours(text, day):
    schedule = config_of(text).schedule
    return sum(end - start for start, end in schedule.runs(local_days(day, 1, schedule.zone))) / 3600


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tariff: pge-ev2-a", ["00:01-14:58"]),
        ("tariff: pge-ev2-a\nschedule: {windows: [00:00-06:15]}", ["00:01-06:15"]),
        ("tariff: pge-e-tou-c", ["00:00-15:58", "21:01-00:00"]),
        ("tariff: pge-ev2-a\nschedule: {periods: [off-peak, part-peak]}", ["00:00-15:58", "21:01-00:00"]),
        ("tariff: pge-ev2-a\nschedule: {periods: all}", ["00:00-00:00"]),
        ("tariff: pge-ev2-a\nschedule: {max_price: 0.4276}", ["00:00-15:58", "21:01-00:00"]),
        ("tariff: pge-ev2-a\nschedule: {max_price: 0.4275}", ["00:01-14:58"]),
        ("tariff: pge-ev2-a\nschedule: {also: 14:00-17:00}", ["00:01-17:00"]),
        ("tariff: pge-ev2-a\nschedule: {start_delay: 0, stop_lead: 1h}", ["00:00-14:00"]),
        ("schedule: {windows: 09:00-17:00}", ["09:00-17:00"]),
        ("schedule: {also: 09:00-17:00}", ["09:00-17:00"]),
        ("schedule: {windows: Tue 22:00-06:00}", ["00:00-06:00"]),
        ("schedule: {windows: Wed 22:00-06:00}", ["22:00-00:00"]),
    ],
)
def test_a_day(text, expected):
    assert runs(text) == expected


@pytest.mark.parametrize("windows", ["22:00-06:00", "[22:00-24:00, 00:00-06:00]"])
def test_there_is_no_stop_at_midnight(windows):
    schedule = config_of(f"timezone: America/Los_Angeles\nschedule: {{windows: {windows}}}").schedule
    assert schedule.state_at(at("23:59:30")) == (True, at("2026-07-16 06:00"))
    assert schedule.state_at(at("06:00:00")) == (False, at("22:00"))


def test_clock_change_days():
    exact = "tariff: pge-ev2-a\nschedule: {start_delay: 0, stop_lead: 0}"
    assert [hours(exact, day) for day in (date(2026, 3, 8), date(2026, 11, 1))] == [14, 16]
    pacific = "timezone: America/Los_Angeles\nschedule:\n  windows: "
    assert runs(pacific + "02:30-05:00", "2026-03-08") == ["03:00-05:00"]
    assert runs(pacific + "02:10-02:50", "2026-03-08") == []
    assert hours(pacific + "01:10-01:40", date(2026, 11, 1)) == 1


@pytest.mark.parametrize(
    ("when", "period", "price"),
    [
        ("2026-05-31 17:00", "peak", 0.41099),
        ("2026-06-01 17:00", "peak", 0.53809),
        ("2026-09-30 23:59", "part-peak", 0.42760),
        ("2026-10-01 15:00", "part-peak", 0.39428),
        ("2026-02-28 14:59", "off-peak", 0.28474),
        ("2026-03-01 00:00", "off-peak", 0.22558),
        ("2024-12-31 17:00", "peak", None),
    ],
)
def test_prices_follow_the_season_and_the_date(when, period, price):
    rate = config_of("tariff: pge-ev2-a").schedule.rate_at(at(when))
    assert (rate.period, rate.price) == (period, price)


def test_an_unknown_price_is_not_cheap():
    assert runs("tariff: pge-ev2-a\nschedule: {max_price: 9}", "2024-06-01") == []
    assert runs("tariff: pge-ev2-a", "2024-06-01") == ["00:01-14:58"]


def test_an_edge_months_away_is_found():
    schedule = config_of("tariff: pge-e-tou-c\nschedule: {max_price: 0.398}").schedule
    assert schedule.state_at(at("12:00")) == (False, at("2026-10-01 00:01"))
    assert schedule.state_at(at("2026-10-02 12:00")) == (True, at("2027-05-31 23:58"))


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_prices_every_hour_of_a_leap_year(name):
    tariff = preset(name)
    zone = ZoneInfo(tariff.timezone)
    year = local_days(date(2028, 1, 1), 366, zone)
    rates = list(tariff.rates(year, zone))
    assert sum(rate.span.end - rate.span.start for rate in rates) == year.end - year.start
    assert all(rate.price > 0 if tariff.prices else rate.price is None for rate in rates)
    assert any(rate.cheapest for rate in rates)


@pytest.mark.parametrize(
    ("second", "after", "expected"),
    [
        (18 * 3600, "17:00", "18:00"),
        (18 * 3600, "18:00", "2026-07-16 18:00"),
        (24 * 3600, "17:00", "2026-07-16 00:00"),
        (9000, "2026-03-08 01:00", "2026-03-08 03:00"),
        (6 * 3600, "2026-10-31 22:00", "2026-11-01 06:00"),
        (5400, "2026-11-01 01:10-08:00", "2026-11-01 01:30-08:00"),
    ],
)
def test_the_next_time_the_clock_shows(second, after, expected):
    assert next_reading(second, at(after), PACIFIC) == at(expected)


def test_timer_expressions():
    assert on_calendar(config_of("tariff: pge-ev2-a").schedule, at("12:00")) == (
        ["*-*-* 00:01:00 America/Los_Angeles"],
        ["*-*-* 14:58:00 America/Los_Angeles"],
    )
    schedule = config_of("timezone: America/Los_Angeles\nschedule: {windows: Sat 22:00-02:30}").schedule
    assert on_calendar(schedule, at("12:00")) == (
        ["Sat *-*-* 22:00:00 America/Los_Angeles"],
        ["Sun *-*-* 02:30:00 America/Los_Angeles", "Sun *-03-* 10:00:00 UTC"],
    )
