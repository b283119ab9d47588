"""Ranges of dates, and holidays, as people write them."""

import re

from fah_lifecycle.config import values
from fah_lifecycle.config.values import DAY_NAMES, MONTH_NAMES, RANGE, named, plain
from fah_lifecycle.errors import InputError
from fah_lifecycle.schedule.days import Dates, Holiday
from fah_lifecycle.words import quoted

LEAP_YEAR = 2028
_MONTH_DAYS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_FULL = r"[0-9]{4}[-/][0-9]+[-/][0-9]+"
_EASTER = {"good friday": -2, "easter": 0, "easter sunday": 0, "easter monday": 1}
_NTH = {
    word: n for n, words in enumerate(("first 1st", "second 2nd", "third 3rd", "fourth 4th")) for word in words.split()
}


def _month_day(text: str, usual_day: int | None = None) -> tuple[int, int] | None:
    """Of "Jun 1", "1 June" or "June 1st". With `usual_day` also of "June"; 31 is then its last."""
    found = re.fullmatch(r"([0-9]{1,2})?(?:st|nd|rd|th)? ?([a-z]{3,9})\.? ?([0-9]{1,2})?(?:st|nd|rd|th)?", text.strip())
    month = named(found[2], MONTH_NAMES, shortest=3) if found else None
    if not found or month is None or (found[1] and found[3]):
        return None
    last = _MONTH_DAYS[month]
    day = int(found[1] or found[3] or min(usual_day or 0, last))
    return (month + 1, day) if 1 <= day <= last else None


def date_range(text: str) -> Dates:
    word = plain(text)
    if found := re.fullmatch(rf"({_FULL})(?:(?:{RANGE})({_FULL}))?", word):
        first, last = (values.calendar_date(end).timetuple()[:3] for end in (found[1], found[2] or found[1]))
        if last < first:
            raise InputError(f"{quoted(text)} ends before it begins", "Put the earlier date first.")
        return Dates(first, last)
    ends = re.split(RANGE, word, maxsplit=1)
    begins, closes = _month_day(ends[0], 1), _month_day(ends[-1], 31)
    if not begins or not closes:
        cure = "Write it like 2027-01-31, 2027-01-31 to 2027-02-03, or for every year Jun 1 - Sep 30."
        raise InputError(f"{quoted(text)} is not a date or a range of dates", cure)
    return Dates(begins, closes)


def holiday(text: str) -> Holiday:
    word = plain(text)
    if word in _EASTER:
        return Holiday(0, shift=_EASTER[word])
    if re.fullmatch(_FULL, word):
        once = values.calendar_date(word)
        return Holiday(once.month, once.day, year=once.year)
    if fixed := _month_day(word):
        return Holiday(*fixed)
    found = re.fullmatch(r"(?:(\w+) )?(\w+) (of|in|before) (.+)", word)
    weekday = named(found[2], DAY_NAMES, shortest=3) if found else None
    if found and weekday is not None:
        if found[3] == "before" and found[1] in (None, "last") and (limit := _month_day(found[4])):
            return Holiday(*limit, shift=-7, weekday=weekday)
        month = named(found[4], MONTH_NAMES, shortest=3)
        if month is not None and found[1] in _NTH:
            return Holiday(month + 1, shift=7 * _NTH[found[1]], weekday=weekday)
        if month is not None and found[1] == "last":  # counted back from the next month, for February's sake
            return Holiday(12, 25, weekday=weekday) if month == 11 else Holiday(month + 2, shift=-7, weekday=weekday)
    cure = "Write it like Jul 4, third Monday of February, Monday before May 25, Good Friday or 2027-06-04."
    raise InputError(f"{quoted(text)} is not a holiday", cure)
