"""The ledger: an SQLite file of events, and of energy by the quarter hour.

It has a rollback journal and not a WAL, so that a user who may not write to state_dir can still read it.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, fields
from pathlib import Path
from typing import NamedTuple

from fah_lifecycle.errors import HostError
from fah_lifecycle.host import files
from fah_lifecycle.policy.memory import Event
from fah_lifecycle.policy.metering import QUARTER, Tally
from fah_lifecycle.schedule.spans import Span

FORMAT = 1
_BUSY_SECONDS = 5
_COLUMNS = [field.name for field in fields(Tally)]
_SCHEMA = (
    "CREATE TABLE book (opened_at REAL NOT NULL, booked_until REAL NOT NULL)",
    "CREATE TABLE events (at REAL, kind TEXT, reason TEXT, points INTEGER,"
    " PRIMARY KEY (at, kind, reason)) WITHOUT ROWID",
    f"CREATE TABLE quarters (start INTEGER, currency TEXT, {', '.join(f'{name} REAL' for name in _COLUMNS)},"
    " PRIMARY KEY (start, currency)) WITHOUT ROWID",
    f"PRAGMA user_version = {FORMAT}",
)
_ADD = (
    f"INSERT INTO quarters VALUES (?, ?{', ?' * len(_COLUMNS)}) ON CONFLICT (start, currency) DO UPDATE SET "
    + ", ".join(f"{name} = {name} + excluded.{name}" for name in _COLUMNS)
)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class LedgerDamaged(HostError):
    pass


class Totals(NamedTuple):
    by_currency: dict[str, Tally]  # "" where there was no tariff
    events: dict[str, int]  # by kind
    points: int


class Ledger:
    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "ledger.db"

    def book(
        self,
        now: float,
        events: Iterable[Event],
        currency: str,
        tally: Callable[[float], tuple[dict[int, Tally], float]],
    ) -> None:
        """All or nothing. `tally` is told until when the runs are booked already, and says until when they are then."""
        try:
            files.make_state_dir(self.path.parent)
            if not self.path.exists():  # closing any descriptor of it would drop another thread's lock
                os.close(files.open_shared(self.path, 0o664))
        except OSError as error:
            raise HostError(f"cannot write to {self.path} ({error.strerror})", "Check the disk.") from None
        with self._open("write to") as db:
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("BEGIN IMMEDIATE")
            if not self._has_tables(db):
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO book VALUES (?, 0)", [now])
            opened_at, booked_until = db.execute("SELECT opened_at, booked_until FROM book").fetchone()
            # The client remembers units from before our time, whose energy we never saw.
            news = (event for event in events if event.kind not in ("unit", "lost_unit") or event.at >= opened_at // 1)
            db.executemany(
                "INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)",
                ((event.at, event.kind, event.reason, event.points) for event in news),
            )
            tallies, until = tally(booked_until)
            db.executemany(_ADD, ((start, currency, *astuple(each)) for start, each in tallies.items()))
            if until != booked_until:
                db.execute("UPDATE book SET booked_until = ?", [until])
            db.execute("COMMIT")

    def set_aside(self) -> None:
        name = f"{self.path}.damaged-{time.strftime('%Y%m%dT%H%M%S')}"
        for suffix in ("-journal", ""):
            with suppress(OSError):
                path = Path(f"{self.path}{suffix}")
                path.rename(name + suffix)

    def warnings(self) -> list[str]:
        cure = "`sqlite3 FILE .recover` may bring most of it back; then delete it."
        damaged = sorted(self.path.parent.glob(f"{self.path.name}.damaged-*[0-9]"))
        found = [f"a damaged ledger was set aside as {path}. {cure}" for path in damaged]
        with suppress(OSError):
            if not os.statvfs(self.path.parent).f_bfree:
                found.append(f"the disk of {self.path} is full, so it is not up to date. Free some space.")
        return found

    def events(self, span: Span, kinds: Sequence[str], limit: int) -> list[Event]:
        """The latest, in no order."""
        with self._reading() as db:
            rows = db.execute(
                "SELECT at, kind, reason, NULL, points FROM events WHERE at >= ? AND at < ?"
                f" AND kind IN ({', '.join('?' * len(kinds))}) ORDER BY at DESC LIMIT ?",
                [*span, *kinds, limit],
            )
            return [Event(*row) for row in rows]

    def busy_quarters(self, span: Span) -> list[Span]:
        with self._reading() as db:
            rows = db.execute("SELECT start FROM quarters WHERE start >= ? AND start < ? AND run_seconds > 0", span)
            return [Span(start, start + QUARTER) for (start,) in rows]

    def totals(self, spans: Iterable[Span]) -> list[Totals]:
        sums = ", ".join(f"total({name})" for name in _COLUMNS)
        found = []
        with self._reading() as db:
            for span in spans:
                tallies = db.execute(
                    f"SELECT currency, {sums} FROM quarters WHERE start >= ? AND start < ?"
                    " GROUP BY currency ORDER BY max(start)",
                    span,
                )
                by_currency = {currency: Tally(*row) for currency, *row in tallies}
                kinds = db.execute(
                    "SELECT kind, count(*), total(points) FROM events WHERE at >= ? AND at < ? GROUP BY kind", span
                ).fetchall()
                points = round(sum(points for _, _, points in kinds))
                found.append(Totals(by_currency, {kind: count for kind, count, _ in kinds}, points))
        return found

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """A ledger that is not there yet reads as an empty one."""
        if self._exists():
            with self._open("read") as db:
                db.execute("BEGIN")
                if self._has_tables(db):
                    yield db
                    return
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript(";".join(_SCHEMA))
            yield db

    def _exists(self) -> bool:
        try:
            return self.path.exists()
        except OSError as error:
            raise HostError(f"cannot read {self.path} ({error.strerror})", "Use sudo.") from None

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise HostError(f"{self.path} is of format {version}, from a later release", "Upgrade fah-lifecycle.")
        return bool(version)

    @contextmanager
    def _open(self, doing: str) -> Iterator[sqlite3.Connection]:
        """For writing where that is allowed, so that a reader too can roll back what a power cut left."""
        try:
            uri = f"{self.path.absolute().as_uri()}?mode=rw"
            with closing(sqlite3.connect(uri, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)) as db:
                yield db
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in _DAMAGE:
                cure = "It is set aside at the next entry, and a new one begun."
                raise LedgerDamaged(f"{self.path} is damaged ({error})", cure) from None
            cure = "Use sudo." if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN) else "Check the disk."
            raise HostError(f"cannot {doing} {self.path} ({error})", cure) from None
