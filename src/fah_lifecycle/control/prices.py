"""Keeps a feed's prices: on disk, so that the daemon, the timers and a reboot all go by the same ones."""

import hashlib
import logging
import math
import threading
from array import array
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fah_lifecycle.config import text_files
from fah_lifecycle.config.model import Config, Feed
from fah_lifecycle.errors import ConfigError, FahError, InputError
from fah_lifecycle.host import files
from fah_lifecycle.policy.price_book import PriceBook, absorb, priced, seconds_until_due
from fah_lifecycle.schedule.series import Settled, Slots
from fah_lifecycle.schedule.spans import DAY, Span
from fah_lifecycle.schedule.wallclock import local_day_at, local_days

log = logging.getLogger(__name__)

KEPT_SECONDS = 400 * DAY  # on either side of now


class _Stored(msgspec.Struct):
    """A stored format: add fields with defaults, never rename one."""

    starts: list[float]
    ends: list[float]
    prices: list[float]
    currency: str | None = None
    settled: Settled | None = None
    tried_at: float = 0
    failures: int = 0
    retry_after: float = 0
    problem: str = ""


_PLAIN_FIELDS = _Stored.__struct_fields__[3:]


class Download(msgspec.Struct):
    slots: Slots = Slots()
    currency: str | None = None
    fault: FahError | None = None


def _download(feed: Feed, span: Span, zone: tzinfo) -> Download:
    """Slow: never on the loop, or on the way to a stop."""
    from fah_lifecycle.host.feeds import fetch

    got = Download()
    try:
        for page in fetch(feed, span, zone):
            got.slots, got.currency = got.slots.under(page.slots), page.currency or got.currency
    except FahError as error:
        got.fault = error
    return got


class PriceKeeper:
    """For one config, and any number of threads. No lock is held across a fetch."""

    def __init__(self, config: Config, feed: Feed, clock: Callable[[], float]) -> None:
        self._book = PriceBook()
        self.problem: ConfigError | None = None  # with the price file as it is now
        self._config = self._priced = config
        self._feed = feed
        self._clock = clock
        self._lock = threading.Lock()
        # A file is read anew when its settings change, so those need not cost it its past.
        asked = (feed.url, feed.product, feed.currency, feed.unit, feed.column, feed.date_order, feed.timezone)
        digest = hashlib.sha256(repr((feed.kind, feed.area, feed.home, feed.file or asked)).encode()).hexdigest()
        self._path = Path(config.state_dir, f"prices-{digest[:12]}.json")
        self._cache_stamp: object = None
        self._file_stamp: object = None
        self._from_file = Download()
        self._is_saved = True

    def current(self) -> Config:
        with self._lock:
            self._catch_up(self._clock())
            return self._priced

    def save(self) -> None:
        with self._lock:
            self._save(self._clock())

    def fetch_if_due(self) -> float:
        """The coming days. Returns the seconds until that is next due."""
        if self._feed.file:
            return math.inf
        if not seconds_until_due(self._book, now := self._clock()):
            zone = self._config.schedule.zone
            days = local_days(datetime.fromtimestamp(now, zone).date() - timedelta(1), 3, zone)
            self._record(_download(self._feed, days, zone), is_routine=True)
        return seconds_until_due(self._book, self._clock())

    def fill_in(self, span: Span) -> None:
        """Fetches the past days of it that the cache lacks."""
        schedule, past = self.current().schedule, Span(span.start, min(span.end, self._clock() - DAY))
        if self._feed.file or past.start >= past.end:
            return
        if gaps := [rate.span for rate in schedule.rates(past) if not rate.period]:
            first, last = (local_day_at(at, schedule.zone) for at in (gaps[0].start, gaps[-1].end - 1))
            self._record(got := _download(self._feed, Span(first.start, last.end), schedule.zone), is_routine=False)
            if got.fault:
                log.warning("the prices could not be fetched: %s", got.fault)

    def _catch_up(self, now: float) -> None:
        """With the cache and the price file, which others write."""
        cache_stamp, file_stamp = files.stamp(self._path), self._feed.file and files.stamp(self._feed.file)
        if (cache_stamp, file_stamp) != (self._cache_stamp, self._file_stamp):
            book = self._load() if cache_stamp != self._cache_stamp else self._book
            if self._feed.file and file_stamp != self._file_stamp:
                self._read_file(Path(self._feed.file))
            self._cache_stamp, self._file_stamp = cache_stamp, file_stamp
            if self._feed.file and not self.problem:
                self._is_saved = False
                book = self._absorbed(book, self._from_file, now)
            self._adopt(book)

    def _record(self, got: Download, *, is_routine: bool) -> None:
        """A look at other dates neither counts as the routine fetch, nor holds that up when it fails."""
        with self._lock:
            self._catch_up(now := self._clock())
            book = self._absorbed(self._book, got, now)
            if is_routine:
                failures, wait = book.failures + 1 if got.fault else 0, getattr(got.fault, "retry_after", 0)
                book = replace(book, tried_at=now, failures=failures, retry_after=wait, problem=str(got.fault or ""))
            self._adopt(book)
            self._is_saved = False
            self._save(now)

    def _save(self, now: float) -> None:
        if self._is_saved:
            return
        self._is_saved = True
        kept = Slots.of(self._book.slots.each(Span(now // DAY * DAY - KEPT_SECONDS, now // DAY * DAY + KEPT_SECONDS)))
        plain = {field: getattr(self._book, field) for field in _PLAIN_FIELDS}
        stored = _Stored(list(kept.starts), list(kept.ends), list(kept.prices), **plain)
        with suppress(OSError):  # this process at least goes on with what it has
            files.make_state_dir(self._path.parent)
            files.keep(self._path, msgspec.json.encode(stored))
        self._cache_stamp = files.stamp(self._path)

    def _absorbed(self, book: PriceBook, got: Download, now: float) -> PriceBook:
        return absorb(self._config.schedule, self._feed, book, got.slots, got.currency, now)

    def _adopt(self, book: PriceBook) -> None:
        self._book = book
        self._priced = replace(self._config, schedule=priced(self._config.schedule, self._feed, book))

    def _read_file(self, path: Path) -> None:
        from fah_lifecycle.config.feeds import read_page

        try:
            page = read_page(
                text_files.read_data(path, "Keep fewer years in it."), self._feed, self._config.schedule.zone
            )
            self._from_file, self.problem = Download(page.slots, page.currency), None
        except InputError as error:
            self.problem = (
                error if isinstance(error, ConfigError) else ConfigError(str(path), None, error.cause, error.cure)
            )

    def _load(self) -> PriceBook:
        """A damaged cache is as good as none."""
        with suppress(OSError, ValueError, RecursionError):
            stored = msgspec.json.decode(self._path.read_bytes(), type=_Stored)
            if len(stored.starts) == len(stored.ends) == len(stored.prices):
                slots = Slots(array("d", stored.starts), array("d", stored.ends), array("d", stored.prices))
                return PriceBook(slots, **{field: getattr(stored, field) for field in _PLAIN_FIELDS})
        return self._book
