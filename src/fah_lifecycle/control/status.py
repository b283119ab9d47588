"""Gathers the status: from the daemon if it answers, else by looking."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from fah_lifecycle.control import channel
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.report.status import Status


def status_question(source: ConfigSource) -> bytes:
    return b"status " + os.fsencode(source.path.resolve())


def get_status(source: ConfigSource) -> Status:
    answer = channel.ask(Path(source.usable().state_dir), status_question(source))
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(answer, type=Status)
    from fah_lifecycle.control.reconcile import Reconciler
    from fah_lifecycle.control.survey import survey

    reconciler = Reconciler(source, read_only=True)
    return survey(reconciler, reconciler.peek())
