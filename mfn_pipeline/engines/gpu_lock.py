"""PyTorch allows one CUDA graph capture in a process, with no other CUDA work on any thread.

Its capture is therefore `exclusive`. All other GPU work of any engine is `shared`, and overlaps.
Neither may be nested in either.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_entry = threading.Lock()
"""Held by a capture from when it starts to wait, so that busy cameras cannot starve it."""
_changed = threading.Condition()
_sharers = 0


@contextmanager
def shared() -> Iterator[None]:
    global _sharers
    with _entry, _changed:
        _sharers += 1
    try:
        yield
    finally:
        with _changed:
            _sharers -= 1
            _changed.notify()


@contextmanager
def exclusive() -> Iterator[None]:
    with _entry:
        with _changed:
            _changed.wait_for(lambda: not _sharers)
        yield
