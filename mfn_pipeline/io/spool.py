"""Finished results, kept on disk until their turn comes. They are what the output will hold."""

import os
import pickle
import tempfile
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

_T = TypeVar("_T")


class _Pickler(pickle.Pickler):
    kept: dict[int, object]

    def persistent_id(self, obj: Any) -> int | None:
        if obj is None or isinstance(obj, bytes | str | int | list | tuple | dict):
            return None
        self.kept[id(obj)] = obj
        return id(obj)


class _Unpickler(pickle.Unpickler):
    kept: dict[int, object]

    def persistent_load(self, pid: Any) -> object:
        return self.kept[pid]


class Spool(Generic[_T]):
    """Plain data goes to a file with no name. Other objects stay here, and keep their identity."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._kept: dict[int, object] = {}

    def put(self, content: _T) -> int:
        """Returns the key for `get`."""
        self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        key, pickler = self._file.seek(0, os.SEEK_END), _Pickler(self._file)
        pickler.kept = self._kept
        pickler.dump(content)
        return key

    def get(self, key: int) -> _T:
        assert self._file
        self._file.seek(key)
        unpickler = _Unpickler(self._file)
        unpickler.kept = self._kept
        content: _T = unpickler.load()
        return content

    def clear(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._kept = None, {}
