"""Outputs appear whole or not at all."""

import errno
import fcntl
import hashlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mfn_pipeline.errors import MfnError


def require_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise MfnError(f"{path} exists already, and is never overwritten")


@contextmanager
def staged(final: Path, replace: bool = False, outdated: Collection[Path] = ()) -> Iterator[Path]:
    """Yield a path in a hidden folder beside `final`, and move it into place on success.

    Anything else that is written into that folder is moved beside it, first. The `outdated` paths
    are deleted just before, so a run that fails, or loses to another run, deletes nothing.
    """
    if not replace:
        require_absent(final)
    with ExitStack() as stack:
        try:
            with _locked(final):
                folder = Path(stack.enter_context(_hidden(final)))
                # Held to the end, which tells `sweep` that this folder's process is alive.
                _lock(stack.enter_context((folder / _lock_name(final)).open("ab")))
        except OSError as error:
            raise MfnError(f"cannot write in {final.parent}: {error.strerror}") from error
        yield folder / final.name
        drafts = [path for path in folder.iterdir() if path.name != _lock_name(final)]
        for draft in drafts:
            for path in (draft, *draft.rglob("*")):
                _flush(path)
        drafts.sort(key=lambda path: path.name == final.name)
        with _locked(final), _hidden(final) as trash:
            for target in (final.with_name(path.name) for path in reversed(drafts)):
                if not replace and target not in outdated:
                    require_absent(target)
            # Moved away before they are deleted, so that none is ever seen half gone.
            for path in filter(os.path.lexists, outdated):
                path.rename(Path(trash) / path.name)
            for path in drafts:
                path.replace(final.with_name(path.name))


def sweep(final: Path) -> None:
    """Delete what a killed process left of its work on `final`, and nothing of a live one's."""
    with suppress(OSError), _locked(final):
        for folder in final.parent.glob(f"{_prefix(final)}*.partial"):
            try:
                with (folder / _lock_name(final)).open("ab") as file:
                    _lock(file, wait=False)
            except OSError:
                continue
            shutil.rmtree(folder, ignore_errors=True)


def free_name(stem: str) -> Path:
    names = (Path(stem + (f"_{n}" if n > 1 else "")) for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _prefix(final: Path) -> str:
    return f".mfn-{hashlib.sha256(os.fsencode(final.name)).hexdigest()[:12]}-"


def _hidden(final: Path) -> "tempfile.TemporaryDirectory[str]":
    # Another run's `sweep` may be deleting it too.
    return tempfile.TemporaryDirectory(
        ".partial", _prefix(final), final.parent, ignore_cleanup_errors=True
    )


def _lock_name(final: Path) -> str:
    return f"{_prefix(final)}lock"


@contextmanager
def _locked(final: Path) -> Iterator[None]:
    """Keep other runs from changing what belongs to `final`. No lock file stays behind."""
    path = final.parent / _lock_name(final)
    while True:
        with path.open("ab") as file:
            _lock(file)
            # The run before this one deletes the file, and a lock on a deleted file stops nobody.
            if _is_at(file, path):
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _lock(file: BinaryIO, wait: bool = True) -> None:
    """The lock ends with the process. A file system that has no locks is still written to."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
