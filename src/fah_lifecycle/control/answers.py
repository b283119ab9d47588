"""What the daemon says on each of its sockets. These run on the sockets' own threads."""

import math
import os
import socket
import time
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from fah_lifecycle.control import channel
from fah_lifecycle.control.chores import Chores
from fah_lifecycle.control.guard import Guard
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.control.status import status_question
from fah_lifecycle.control.survey import survey
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.report.alerts import describe_faults
from fah_lifecycle.report.snapshot import take_snapshot
from fah_lifecycle.report.status import DaemonStatus, Status

_REUSE_SECONDS = 1


class Answers:
    def __init__(self, reconciler: Reconciler, guard: Guard, chores: Chores, ticked_at: Callable[[], float]) -> None:
        self._reconciler = reconciler
        self._guard = guard
        self._chores = chores
        self._ticked_at = ticked_at
        self._published = (-math.inf, b"")

    def by_socket(self) -> dict[str, Callable[[bytes], bytes]]:
        return {channel.STATUS: self._to_status, channel.HOOK: self._to_hook, channel.PUBLIC: self._to_anyone}

    def _to_status(self, question: bytes) -> bytes:
        if question != status_question(self._reconciler.source):
            return b""
        return msgspec.json.encode(self._status(self._reconciler.peek()))

    def _to_hook(self, _: bytes) -> bytes:
        is_sharing = self._reconciler.source.current().condor.mode
        return b"wait" if is_sharing and not self._chores.keeper.may_job_start() else b"go"

    def _to_anyone(self, _: bytes) -> bytes:
        """However often they ask, we look at most once a second."""
        if time.monotonic() - self._published[0] > _REUSE_SECONDS:
            situation = self._reconciler.peek()
            snapshot = take_snapshot(
                socket.gethostname(), self._status(situation), situation, self._chores.clerk.ledger
            )
            self._published = (time.monotonic(), msgspec.json.encode(snapshot))
        return self._published[1]

    def _status(self, situation: Situation) -> Status:
        me, clerk = DaemonStatus(os.getpid(), round(time.monotonic() - self._ticked_at(), 1)), self._chores.clerk
        warnings = [
            *self._guard.warnings,
            self._chores.books.fault,
            *clerk.alerter.warnings(),
            *clerk.ledger.warnings(),
        ]
        status = survey(self._reconciler, situation, me, self._guard.details.gpus.gpus, warnings)
        return replace(status, faults=describe_faults(clerk.alerter.standing.faults, situation))
