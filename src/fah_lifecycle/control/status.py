"""Gathers the status: from the daemon if it answers, else by looking."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from fah_lifecycle.config.model import Condor
from fah_lifecycle.control import channel
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.errors import HostError
from fah_lifecycle.report.status import Status

if TYPE_CHECKING:
    from fah_lifecycle.control.reconcile import Reconciler
    from fah_lifecycle.policy.situation import Amendment

FROZEN = HostError("fah-runaway runs, but does not answer", "If that lasts, run `sudo systemctl restart fah-runaway`.")


def status_question(source: ConfigSource) -> bytes:
    return b"status " + os.fsencode(source.path.resolve())


class StatusSource:
    def __init__(self, source: ConfigSource) -> None:
        self._source = source
        self._reconciler: Reconciler | None = None

    def get(self) -> Status:
        warnings = []
        with suppress(OSError, msgspec.DecodeError):
            try:
                answer = channel.exchange(Path(self._source.usable().state_dir), status_question(self._source))
                return msgspec.json.decode(answer, type=Status)
            except TimeoutError:
                warnings.append(str(FROZEN))
        from fah_lifecycle.control.reconcile import Reconciler
        from fah_lifecycle.control.survey import survey

        self._reconciler = self._reconciler or Reconciler(self._source, read_only=True)
        situation = self._reconciler.peek(_with_fresh_startd(self._source.current().condor))
        return survey(self._reconciler, situation, daemon_warnings=warnings)


def _with_fresh_startd(settings: Condor) -> "Amendment | None":
    """With no daemon, what is recorded may be minutes old."""
    if not settings.mode:
        return None
    from fah_lifecycle.condor.startd import Startd
    from fah_lifecycle.policy.startd import take_in

    reading = Startd(settings).read()
    return lambda memory, now: take_in(memory, settings, reading, now)
