"""Opening a storage file of any kind, through zstd where it is compressed."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zstandard

from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.bags.layout import storage_of
from mfn_pipeline.io.bags.mcap_storage import McapReader, McapWriter
from mfn_pipeline.io.bags.records import Message, Reader, Record, Writer
from mfn_pipeline.io.bags.ros1_storage import Ros1Reader, Ros1Writer
from mfn_pipeline.io.bags.sqlite_storage import (
    SqliteReader,
    SqliteWriter,
    connect,
    leave_wal_mode,
)

_ZSTD = b"\x28\xb5\x2f\xfd"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise MfnError(
            f"{path} is damaged or unsupported: {str(error)[:100] or 'it ends early'}"
        ) from error


class Storage:
    """One file of a bag. Failures name the file, and compressed messages come out unpacked."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path = path
        with _reading(path):
            self._reader = _open(path, scratch)

    @property
    def cut(self) -> bool:
        return self._reader.cut

    def records(self) -> Iterator[Record]:
        with _reading(self.path):
            for record in self._reader.records():
                if _is_packed(record):
                    assert isinstance(record, Message)
                    unpacked = zstandard.ZstdDecompressor().decompressobj().decompress(record.data)
                    yield record._replace(data=unpacked)
                else:
                    yield record

    def verify(self, counts: Counter[str]) -> None:
        """Compare messages by topic with the file's own index."""
        with _reading(self.path):
            stated = self._reader.stated_counts()
        if stated is not None and (wrong := (stated - counts) + (counts - stated)):
            topic = min(wrong)
            raise MfnError(
                f"{self.path} indexes {stated[topic]} messages on {topic}, not {counts[topic]}"
            )

    def writer(self, path: Path) -> Writer:
        """A file of the same kind and inner compression, which the first message reveals."""
        next((record for record in self.records() if isinstance(record, Message)), None)
        if isinstance(self._reader, McapReader):
            return McapWriter(path.open("xb"), self._reader.profile, self._reader.compression)
        if isinstance(self._reader, Ros1Reader):
            return Ros1Writer(path, self._reader.compression)
        return SqliteWriter(path)

    def close(self) -> None:
        self._reader.close()


def _is_packed(record: Record) -> bool:
    """CDR starts with a zero byte, so it cannot be mistaken for zstd."""
    return (
        isinstance(record, Message)
        and record.topic.serialisation == "cdr"
        and record.data[:4] == _ZSTD
    )


def _open(path: Path, scratch: Path) -> Reader:
    kind = storage_of(path)
    if kind == "ros1":
        return Ros1Reader(path)
    if path.suffix.lower() != ".zstd":
        if kind == "mcap":
            return McapReader(path.open("rb"))
        with path.open("rb") as file:
            return SqliteReader(connect(path), file)
    # The unpacked copy holds raw frames, so it loses its name before it gets any content.
    descriptor, name = tempfile.mkstemp(dir=scratch)
    database = connect(Path(name), filled_later=True) if kind == "sqlite3" else None
    os.unlink(name)
    unpacked = os.fdopen(descriptor, "w+b")
    with zstandard.open(path) as packed:
        shutil.copyfileobj(packed, unpacked)
    if database is None:
        return McapReader(unpacked)
    with unpacked:
        leave_wal_mode(unpacked)
        return SqliteReader(database, unpacked)


def compress(path: Path, packed: Path) -> None:
    with path.open("rb") as plain, packed.open("xb") as output:
        zstandard.ZstdCompressor(level=1).copy_stream(plain, output, size=path.stat().st_size)
    path.unlink()
