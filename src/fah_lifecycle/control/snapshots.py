"""Takes this host's snapshot, for `fah serve`."""

import socket
import time
from pathlib import Path

from fah_lifecycle.control.clerk import Clerk
from fah_lifecycle.control.reconcile import Reconciler
from fah_lifecycle.control.source import ConfigSource
from fah_lifecycle.control.survey import survey
from fah_lifecycle.policy.situation import Situation
from fah_lifecycle.report.snapshot import Snapshot, snapshot
from fah_lifecycle.report.status import Status


def take(clerk: Clerk, situation: Situation, status: Status) -> Snapshot:
    return snapshot(socket.gethostname(), status, situation, clerk.alerter.standing.raised, clerk.ledger)


def look_without_daemon(config_path: Path) -> Snapshot | None:
    source = ConfigSource(config_path, time.time)
    if not source.current().usable:
        return None
    reconciler = Reconciler(source, read_only=True)
    situation = reconciler.peek()
    return take(Clerk(reconciler), situation, survey(reconciler, situation))
