"""Keeps a process that runs for months at the size that it needs."""

import ctypes
import gc


def trim() -> None:
    """glibc keeps freed memory that lies below anything still in use, until it is told to let go."""
    gc.collect()
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
