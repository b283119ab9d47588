"""Sends our log to standard error: plain on a terminal, with priorities in the journal."""

import logging
import os
import sys

_PRIORITIES = {logging.ERROR: "<3>", logging.WARNING: "<4>", logging.INFO: "<5>"}
_LABELS = {logging.ERROR: "error: ", logging.WARNING: "warning: "}


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        stream = os.fstat(2)
        is_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
        self._prefixes = _PRIORITIES if is_journal else _LABELS

    def emit(self, record: logging.LogRecord) -> None:
        try:
            # sys.stderr is looked up each time, because a progress bar replaces it to print above itself.
            print(self._prefixes.get(record.levelno, "") + record.getMessage(), file=sys.stderr, flush=True)
        except OSError:
            return  # a closed terminal or a full disk must not end a stop


def show_log() -> None:
    logger = logging.getLogger("fah_lifecycle")
    logger.handlers = [_Handler()]
    logger.setLevel(logging.INFO)
