"""Outputs appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mfn_pipeline.errors import MfnError


def require_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise MfnError(f"{path} exists already, and is never overwritten")


@contextmanager
def staged(final: Path, replace: bool = False) -> Iterator[Path]:
    """Yield a path in a hidden folder beside `final`, and move it into place on success.

    Anything else that is written into that folder is moved beside it, first.
    """
    if not replace:
        require_absent(final)
    try:
        hidden = tempfile.TemporaryDirectory(prefix=".mfn-", suffix=".partial", dir=final.parent)
    except OSError as error:
        raise MfnError(f"cannot write in {final.parent}: {error.strerror}") from error
    with hidden as name:
        draft = Path(name) / final.name
        yield draft
        for path in Path(name).rglob("*"):
            _flush(path)
        drafts = sorted(Path(name).iterdir(), key=lambda path: path == draft)
        for path in [] if replace else drafts:
            require_absent(final.with_name(path.name))
        for path in drafts:
            path.replace(final.with_name(path.name))


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
