from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from astral import Observer, sun

from fah_lifecycle.errors import ConfigError
from fah_lifecycle.schedule.spans import DAY, HOUR, intersect, merge, total
from fah_lifecycle.schedule.wallclock import local_days
from tests.support import config_of

BAY = (37.8, -122.3, "America/Los_Angeles")
TROMSO = (69.66, 18.82, "Europe/Oslo")
DHAKA = (23.81, 90.41, "Asia/Dhaka")
REYKJAVIK = (64.15, -21.94, "Atlantic/Reykjavik")
KIRITIMATI = (1.87, -157.4, "Pacific/Kiritimati")
MCMURDO = (-77.85, 166.67, "Antarctica/McMurdo")


def runs(place, windows, first, days=1):
    text = "location: {{latitude: {}, longitude: {}}}\ntimezone: {}\n".format(*place)
    schedule = config_of(f"{text}schedule:\n  windows: {windows}").schedule
    return schedule.runs(local_days(first, days, schedule.zone))


@pytest.mark.parametrize(
    ("window", "start", "end"),
    [
        ("sunrise to sunset", ("sunrise", 0), ("sunset", 0)),
        ("Sunrise + 1h30m - sunset - 30 min", ("sunrise", 90), ("sunset", -30)),
        ("{start: dawn, end: dusk, days: mon-fri}", ("dawn", 0), ("dusk", 0)),
        ("weekdays noon-2h to noon+2h", ("noon", -120), ("noon", 120)),
        ("{start: sunrise, end: noon}", ("sunrise", 0), ("noon", 0)),
    ],
)
def test_events_agree_with_astrals_own(window, start, end):
    day = date(2026, 11, 2)
    events = sun.sun(Observer(*BAY[:2]), day, tzinfo=ZoneInfo(BAY[2]))
    (run,) = runs(BAY, window, day)
    assert run == pytest.approx(
        [events[name].timestamp() + 60 * minutes for name, minutes in (start, end)], abs=30, rel=0
    )


@pytest.mark.parametrize("place", [BAY, TROMSO, DHAKA, REYKJAVIK, KIRITIMATI, MCMURDO], ids=lambda place: place[2])
def test_a_whole_year_agrees_with_the_elevation_and_night_is_the_rest(place):
    first, zone = date(2026, 1, 1), ZoneInfo(place[2])
    year = local_days(first, 365, zone)
    day, night = runs(place, "sunrise-sunset", first, 365), runs(place, "sunset-sunrise", first, 365)
    assert (merge(day + night), intersect(day, night)) == ([year], [])
    for spans, degrees in ((day, -0.833), (runs(place, "{above: 20}", first, 365), 20)):
        for instant in range(int(year.start), int(year.end), 7 * HOUR):
            height = sun.elevation(Observer(*place[:2]), datetime.fromtimestamp(instant, ZoneInfo("UTC")), False)
            if abs(height - degrees) > 0.05:
                assert any(start <= instant < end for start, end in spans) == (height > degrees)


def test_the_day_on_which_astral_finds_no_sunrise_in_dhaka():
    for offset in range(-3, 4):
        assert total(runs(DHAKA, "sunrise-sunset", date(2026, 3, 23) + timedelta(offset))) / HOUR == pytest.approx(
            12.15, abs=0.1
        )


def test_offsets_and_clock_times_do_not_invent_a_polar_sunrise():
    summer, winter = date(2026, 6, 21), date(2026, 12, 21)
    assert total(runs(TROMSO, "sunrise+2h to sunset-2h", summer)) == DAY
    assert runs(TROMSO, "sunrise-1h to sunset+1h", winter) == runs(TROMSO, "sunrise to 15:00", winter) == []
    assert runs(TROMSO, "sunset to 06:00", summer) == []
    assert total(runs(REYKJAVIK, "dawn-dusk", summer)) == DAY


def test_a_window_that_the_sun_overtakes_is_empty_and_not_a_day_long():
    assert runs(BAY, "06:30 to sunrise", date(2026, 6, 21)) == []
    for window in ("12:00 to noon+4h", "noon-2h to 11:30", "sunset-6h to noon+2h", "sunrise to dawn+3h"):
        assert 0 < total(runs(BAY, window, date(2026, 6, 21))) < 6 * HOUR
    assert total(runs(BAY, "06:30 to sunrise", date(2026, 12, 21))) / 60 == pytest.approx(51, abs=2)
    assert total(runs(BAY, "22:00 to sunrise", date(2026, 6, 21))) / HOUR == pytest.approx(7.8, abs=0.1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("schedule: {also: sunrise-sunset}", "the sun needs a place"),
        ("location: {latitude: 122, longitude: 37}\nschedule: {also: dawn-dusk}", "latitude: .* -90 to 90"),
        ("schedule: {also: {start: sunrize, end: sunset}}", "Did you mean sunrise"),
        ("schedule: {also: {start: sunrise+1, end: sunset}}", r"like sunrise\+1h"),
    ],
)
def test_mistakes_are_named(text, words):
    with pytest.raises(ConfigError, match=words):
        config_of(text)
