"""Outputs appear whole or not at all."""

import hashlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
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
        hidden = _hidden(final)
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


def discard(paths: Iterable[Path]) -> None:
    """Delete those that exist. Each is moved away first, so that none is ever seen half gone."""
    for path in filter(os.path.lexists, paths):
        with _hidden(path) as name:
            path.rename(Path(name) / "old")


def sweep(final: Path) -> None:
    """Delete what a killed process left of its work on `final`."""
    for folder in final.parent.glob(f"{_prefix(final)}*.partial"):
        shutil.rmtree(folder, ignore_errors=True)


def free_name(stem: str) -> Path:
    names = (Path(stem + (f"_{n}" if n > 1 else "")) for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _prefix(final: Path) -> str:
    return f".mfn-{hashlib.sha256(os.fsencode(final.name)).hexdigest()[:12]}-"


def _hidden(final: Path) -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(".partial", _prefix(final), final.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
