from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fah_lifecycle.config import money, values
from fah_lifecycle.errors import InputError
from fah_lifecycle.schedule.windows import Window
from tests.support import PACIFIC, at

H = 3600


@pytest.mark.parametrize(
    ("parser", "expected", "spellings"),
    [
        (values.time_of_day, 15 * H, ["15:00", "3pm", "3 PM", "3:00 p.m.", "15:00:00", "15.00", "3:00\u202fPM"]),
        (values.time_of_day, 0, ["0:00", "12am", "midnight"]),
        (values.time_of_day, 12 * H, ["12pm", "Noon"]),
        (values.time_of_day, 24 * H, ["24:00"]),
        (values.window, Window(0, 22500), ["00:00-06:15", "0:00 \u2013 6:15", "12am to 6:15am", "midnight-6:15"]),
        (values.window, Window(22 * H, 30 * H), ["22:00-06:00", "10pm\u20146am", "10pm-6:00"]),
        (values.window, Window(15 * H, 24 * H), ["15:00-24:00", "3pm-12am", "15:00-00:00"]),
        (
            values.window,
            Window(9 * H, 17 * H, frozenset(range(5))),
            ["Mon-Fri 9:00-17:00", "9am-5pm weekdays", "Monday to Friday: 09:00-17:00", "9:00-17:00, mon - fri"],
        ),
        (values.weekdays, {5, 6}, ["Sat,Sun", "weekends", "SAT-SUN", "Saturdays and Sundays", "sa/su"]),
        (values.weekdays, {4, 5, 6, 0}, ["Fri\u2013Mon"]),
        (values.weekdays, {1, 3}, ["Tues, Thurs."]),
        (values.duration, 90, ["90s", "1m30s", "1.5m", "1 min 30 sec", "90 Seconds"]),
        (values.size, 6 * 2**30, ["6GiB", "6 gib", "6G", "6144MiB", "6,0Gi"]),
        (values.size, 6 * 10**9, ["6GB"]),
        (values.temperature, 85, ["85", "85C", "85 \u00b0C", "185F"]),
        (values.duration, 0, ["0", "0s"]),
        (money.price, 0.3, ["0.30", "$0.30", ".3", "0,30", "0.30/kWh"]),
        (money.price, -0.01, ["-0.01", "\u22120.01"]),
    ],
)
def test_spellings(parser, expected, spellings):
    assert {text: parser(text) for text in spellings} == dict.fromkeys(spellings, expected)


@pytest.mark.parametrize(
    ("parser", "text", "says"),
    [
        (values.time_of_day, "15", "bare number"),
        (values.time_of_day, "24:01", "no time"),
        (values.time_of_day, "13pm", "no time"),
        (values.time_of_day, "6:60", "no time"),
        (values.window, "9-5pm", "bare number"),
        (values.window, "06:00-06:00", "00:00-24:00"),
        (values.window, "1:00-5:00pm", "two ways"),
        (values.window, "1pm-5:00", "two ways"),
        (values.size, "6", "bare number"),
        (values.size, "1,024MiB", "not a size"),
        (values.temperature, "900", "85C"),
        (values.window, "06:00", "not a window"),
        (values.weekdays, "t", "not a day"),
        (values.duration, "90", "90s, 90m or 90h"),
        (values.duration, "1m30", "not a length"),
        (values.duration, "-5m", "not a length"),
        (values.duration, "9999d", "too long"),
        (money.price, "nan", "not a price"),
        (money.price, "1,234", "two ways"),
        (values.calendar_date, "01/02/2027", "year-month-day"),
        (values.calendar_date, "2027-02-30", "not a date"),
    ],
)
def test_refusals(parser, text, says):
    with pytest.raises(InputError, match=says):
        parser(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("6pm", "18:00"),
        ("9:00", "2026-07-16 09:00"),
        ("tomorrow 3pm", "2026-07-16 15:00"),
        ("2027-01-05", "2027-01-05 00:00"),
        ("2027-01-05 6:15", "2027-01-05 06:15"),
        ("2027-01-05T24:00", "2027-01-06 00:00"),
        ("2027-01-05T17:00:00Z", "2027-01-05 09:00"),
        ("2027-01-05T17:00-05:00", "2027-01-05 14:00"),
    ],
)
def test_instants(text, expected):
    assert values.instant(text, at("12:00"), PACIFIC) == at(expected)


@given(st.one_of(st.text(), st.text("0123456789:-.,apmhsd TZ+\u00b2\u0663", max_size=30)))
def test_any_text_gives_a_value_or_our_own_error(text):
    parsers = (values.time_of_day, values.window, values.weekdays, values.duration, money.price, values.calendar_date)
    for parser in (
        *parsers,
        values.size,
        values.temperature,
        lambda text: values.instant(f"2027-01-05 {text}", 0, PACIFIC),
    ):
        with suppress(InputError):
            assert parser(text) is not None
