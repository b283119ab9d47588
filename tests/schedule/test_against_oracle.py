"""The schedule against a plain reading of the wall clock, minute by minute."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from fah_lifecycle.config.tariffs import preset
from fah_lifecycle.schedule.plan import Schedule
from fah_lifecycle.schedule.spans import Span
from fah_lifecycle.schedule.windows import Window

# With a clock change at 02:00, at midnight, of half an hour, and none on an odd offset.
CHANGES = {
    "America/Los_Angeles": [date(2026, 3, 8), date(2026, 11, 1)],
    "Europe/Berlin": [date(2026, 3, 29), date(2026, 10, 25)],
    "America/Santiago": [date(2026, 4, 5), date(2026, 9, 6)],
    "America/Havana": [date(2026, 3, 8), date(2026, 11, 1)],
    "Australia/Lord_Howe": [date(2026, 4, 5), date(2026, 10, 4)],
    "Asia/Kathmandu": [date(2026, 6, 1)],
}
IS_CHEAP = {"pge-ev2-a": lambda hour: hour < 15, "pge-e-tou-c": lambda hour: not 16 <= hour < 21}
TARIFFS = {name: preset(name) for name in IS_CHEAP}

minutes = st.one_of(st.integers(0, 1439), st.sampled_from([0, 60, 90, 120, 150, 180, 1380, 1410]))
windows = st.lists(
    st.tuples(minutes, minutes, st.frozensets(st.integers(0, 6), min_size=1)).filter(lambda w: w[0] != w[1]), max_size=3
)


def in_any(windows, local):
    minute, weekday = local.hour * 60 + local.minute, local.weekday()
    for start, end, days in windows:
        if start < end and start <= minute < end and weekday in days:
            return True
        if start > end and ((minute >= start and weekday in days) or (minute < end and (weekday - 1) % 7 in days)):
            return True
    return False


def oracle(instant, zone, tariff, narrow, also, delay, lead):
    local = datetime.fromtimestamp(instant, zone)
    if in_any(also, local):
        return True
    if (narrow and not in_any(narrow, local)) or not (narrow or tariff):
        return False
    around = (datetime.fromtimestamp(instant + 60 * step, zone) for step in range(-delay, lead + 1))
    return not tariff or all(IS_CHEAP[tariff](near.hour) for near in around)


def as_windows(windows):
    return tuple(Window(start * 60, (end + 1440 * (end < start)) * 60, days) for start, end, days in windows)


@settings(max_examples=150)
@given(st.data(), st.sampled_from(list(CHANGES)), st.sampled_from([None, *TARIFFS]), windows, windows)
def test_runs_and_next_edges(data, zone_name, tariff, narrow, also):
    zone = ZoneInfo(zone_name)
    day = data.draw(st.one_of(st.sampled_from(CHANGES[zone_name]), st.dates(date(2025, 1, 1), date(2030, 1, 1))))
    delay, lead = data.draw(st.integers(0, 4)), data.draw(st.integers(0, 4))
    schedule = Schedule(
        zone, TARIFFS.get(tariff), "cheapest", None, as_windows(narrow), as_windows(also), delay * 60, lead * 60
    )
    first = int((datetime(day.year, day.month, day.day, tzinfo=zone) - timedelta(hours=20)).timestamp())
    instants = range(first, first + 2 * 86400, 60)
    expected = [oracle(instant, zone, tariff, narrow, also, delay, lead) for instant in instants]

    runs = schedule.runs(Span(first, first + 2 * 86400))
    assert [any(start <= instant < end for start, end in runs) for instant in instants] == expected
    assert all(before.end < after.start for before, after in zip(runs, runs[1:], strict=False))  # noqa: RUF007

    index = data.draw(st.integers(0, 1440))
    is_open, edge = schedule.state_at(instants[index] + 30.5)
    assert is_open == expected[index]
    if (not is_open) in expected[index:]:
        assert edge == instants[expected.index(not is_open, index)]
    else:
        assert edge is None or edge > instants[-1]
