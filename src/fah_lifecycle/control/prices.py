"""Keeps a feed's prices: on disk, so that the daemon, the timers and a reboot all go by the same ones."""

import hashlib
from array import array
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fah_lifecycle.config import text_files
from fah_lifecycle.config.model import Config, Feed
from fah_lifecycle.errors import ConfigError, FahError, InputError
from fah_lifecycle.host import files
from fah_lifecycle.policy.price_book import PriceBook, absorb, priced
from fah_lifecycle.schedule.series import Settled, Slots
from fah_lifecycle.schedule.spans import DAY, Span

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


def download(feed: Feed, span: Span, zone: tzinfo) -> Download:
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
    """For one config. Its caller holds a lock."""

    def __init__(self, config: Config, feed: Feed) -> None:
        self.book = PriceBook()
        self.problem: ConfigError | None = None  # with the price file as it is now
        self._config = self._priced = config
        self._feed = feed
        # A file is read anew when its settings change, so those need not cost it its past.
        asked = (feed.url, feed.product, feed.currency, feed.unit, feed.column, feed.date_order, feed.timezone)
        digest = hashlib.sha256(repr((feed.kind, feed.area, feed.home, feed.file or asked)).encode()).hexdigest()
        self._path = Path(config.state_dir, f"prices-{digest[:12]}.json")
        self._cache_stamp: object = None
        self._file_stamp: object = None
        self._from_file = Download()
        self._is_saved = True

    def current(self, now: float) -> Config:
        cache_stamp, file_stamp = files.stamp(self._path), self._feed.file and files.stamp(self._feed.file)
        if (cache_stamp, file_stamp) != (self._cache_stamp, self._file_stamp):
            book = self._load() if cache_stamp != self._cache_stamp else self.book
            if self._feed.file and file_stamp != self._file_stamp:
                self._read_file(Path(self._feed.file))
            self._cache_stamp, self._file_stamp = cache_stamp, file_stamp
            if self._feed.file and not self.problem:
                self._is_saved = False
                book = self._absorbed(book, self._from_file, now)
            self._adopt(book)
        return self._priced

    def record(self, got: Download, now: float, *, is_routine: bool) -> None:
        """A look at other dates neither counts as the routine fetch, nor holds that up when it fails."""
        self.current(now)
        book = self._absorbed(self.book, got, now)
        if is_routine:
            failures, wait = book.failures + 1 if got.fault else 0, getattr(got.fault, "retry_after", 0)
            book = replace(book, tried_at=now, failures=failures, retry_after=wait, problem=str(got.fault or ""))
        self._adopt(book)
        self._is_saved = False
        self.save(now)

    def save(self, now: float) -> None:
        if self._is_saved:
            return
        self._is_saved = True
        kept = Slots.of(self.book.slots.each(Span(now // DAY * DAY - KEPT_SECONDS, now // DAY * DAY + KEPT_SECONDS)))
        plain = {field: getattr(self.book, field) for field in _PLAIN_FIELDS}
        stored = _Stored(list(kept.starts), list(kept.ends), list(kept.prices), **plain)
        with suppress(OSError):  # this process at least goes on with what it has
            files.make_state_dir(self._path.parent)
            files.keep(self._path, msgspec.json.encode(stored))
        self._cache_stamp = files.stamp(self._path)

    def _absorbed(self, book: PriceBook, got: Download, now: float) -> PriceBook:
        return absorb(self._config.schedule, self._feed, book, got.slots, got.currency, now)

    def _adopt(self, book: PriceBook) -> None:
        self.book = book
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
        return self.book
