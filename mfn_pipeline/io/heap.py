"""Keeping large frames out of glibc's heap, which 4K video fragments by a tenth of its memory."""

import ctypes
import platform
from functools import cache

LARGE_BYTES = 8_000_000
"""Just under a 4K mask. A 1080p frame is smaller, and is faster if its memory is reused."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def map_large_blocks() -> None:
    """From now on, this process gives such blocks back to the system when they are freed."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, LARGE_BYTES)
        # Setting one stops glibc from adapting the other, whose default would trim at every frame.
        mallopt(_M_TRIM_THRESHOLD, 4 * LARGE_BYTES)
