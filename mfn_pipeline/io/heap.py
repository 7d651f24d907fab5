"""Keeping large frames out of glibc's heap, which 4K video fragments by a tenth of its memory."""

import ctypes
import platform
from functools import cache

LARGE_BYTES = 8_000_000
"""A 1080p frame is smaller. It fragments little, and is faster if its memory is reused."""
_MAPPED_BYTES = 2_000_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def map_large_blocks() -> None:
    """From now on, this process gives large blocks back to the system when they are freed."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _MAPPED_BYTES)
        # Setting one stops glibc from adapting the other, whose default would trim at every frame.
        mallopt(_M_TRIM_THRESHOLD, 4 * _MAPPED_BYTES)
