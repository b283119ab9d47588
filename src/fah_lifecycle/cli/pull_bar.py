"""The progress bar for an image pull."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


class PullBar:
    """Appears with the first bytes, and only on a terminal."""

    def __init__(self) -> None:
        self._bar: Progress | None = None

    def update(self, done: int, total: int) -> None:
        if not total:
            self.close()
        elif self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

            columns = ("pulling the image", BarColumn(), DownloadColumn(), TransferSpeedColumn())
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True)
            self._bar.add_task("", completed=done, total=total)
            self._bar.start()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
