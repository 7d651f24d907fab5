"""The failures that users are told about. Messages never hold pixels."""

from collections.abc import Iterator
from contextlib import contextmanager

WITHHELD, FAILED, HUNG = 1, 2, 3
"""Exit statuses."""


class MfnError(Exception):
    """Stops the whole job. The message is one line that names the cause."""


class FrameError(MfnError):
    """One frame cannot be understood. It is withheld and counted, and the job goes on."""


class EngineError(MfnError):
    """A network cannot be trusted. At start-up this stops the job; later it withholds frames."""


def reason(error: BaseException) -> str:
    """Why a frame is withheld. Other libraries' messages can quote data, so they are not shown."""
    return str(error) if isinstance(error, MfnError) else f"unexpected {type(error).__name__}"


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into advice."""
    try:
        yield
    except ImportError as error:
        advice = f"install this package with its [{extra}] extra, as in docs/install.md"
        raise MfnError(f"{purpose} needs {error.name}: {advice}") from error
