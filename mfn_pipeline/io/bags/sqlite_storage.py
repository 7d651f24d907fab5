"""Rosbag2's sqlite3 files, in every schema version. Reading never writes beside the input."""

import os
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

from mfn_pipeline.io.bags.metadata import VERSION
from mfn_pipeline.io.bags.records import Message, Record, Topic

_HEADER_BYTES = 100
_COLUMNS = "SELECT id, topic_id, timestamp, data FROM messages"


def connect(path: Path, filled_later: bool = False) -> sqlite3.Connection:
    """Read-only. A write-ahead log that a crash left behind is read, with its index in memory."""
    changing = filled_later or Path(f"{path}-wal").exists()
    mode = "mode=ro&vfs=unix-none" if changing else "immutable=1"
    return sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)


def leave_wal_mode(file: IO[bytes]) -> None:
    """Mark a private copy as having no write-ahead log, so that SQLite makes none for it."""
    file.seek(18)
    file.write(b"\1\1")


class SqliteReader:
    def __init__(self, database: sqlite3.Connection, file: IO[bytes]) -> None:
        self._database = database
        self._size = file.seek(0, os.SEEK_END)
        file.seek(0)
        header = file.read(_HEADER_BYTES)
        page_size = int.from_bytes(header[16:18], "big")
        self._page_size = 65536 if page_size <= 1 else page_size
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        # Lets a file that is shorter than its header says be read as far as it goes.
        database.execute("PRAGMA writable_schema = ON")
        pages = int.from_bytes(header[28:32], "big")
        self.cut = not self._size or self._size < pages * self._page_size
        try:  # Power loss can also leave the file its full length, with its last pages unwritten.
            database.execute(f"{_COLUMNS} ORDER BY id DESC LIMIT 1").fetchall()
        except sqlite3.DatabaseError:
            self.cut = True

    def records(self) -> Iterator[Record]:
        if not self._size:
            return
        topics = self._topics()
        yield from topics.values()
        rows = (
            self._up_to_the_cut() if self.cut else self._database.execute(f"{_COLUMNS} ORDER BY id")
        )
        for _, topic, time, data in rows:
            yield Message(topics[topic], data, time)

    def _up_to_the_cut(self) -> Iterator[tuple[int, int, int, bytes]]:
        """One query a row, since a cursor reads ahead and loses a good row with the bad one."""

        def after(number: int) -> Any:
            with suppress(sqlite3.DatabaseError):
                query = f"{_COLUMNS} WHERE id > ? ORDER BY id LIMIT 1"
                row = self._database.execute(query, [number]).fetchone()
                return row if row and row[0] > number and row[1] and row[3] else None
            return None

        row = after(-1)
        while row:
            following = after(row[0])
            # A page that the cut runs through is read as ending in zeros.
            if following or not self._size % self._page_size or row[3][-1]:
                yield row
            row = following

    def _topics(self) -> dict[int, Topic]:
        definitions = {row["topic_type"]: row for row in self._table("message_definitions")}
        topics = {}
        for row in self._table("topics"):
            definition = definitions.get(row["type"], {})
            topics[int(row["id"])] = Topic(
                row["name"],
                row["type"],
                row["serialization_format"],
                definition.get("encoded_message_definition", "").encode(),
                definition.get("encoding", ""),
                row.get("type_description_hash", ""),
                row.get("offered_qos_profiles", ""),
            )
        return topics

    def _table(self, name: str) -> list[dict[str, str]]:
        if name != "topics" and not self._database.execute(f"PRAGMA table_info({name})").fetchall():
            return []
        rows = self._database.execute(f"SELECT * FROM {name} ORDER BY id")
        return [
            dict(zip((column[0] for column in rows.description), row, strict=True)) for row in rows
        ]

    def stated_counts(self) -> Counter[str] | None:
        query = (
            "SELECT name, count(*) FROM messages JOIN topics ON topics.id = topic_id GROUP BY name"
        )
        return None if self.cut else Counter(dict(self._database.execute(query)))

    def close(self) -> None:
        self._database.close()


class SqliteWriter:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path)
        # A failed output is thrown away whole, so it needs no journal.
        self._database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
        self._database.executescript(Sqlite3Writer.SQLITE_SCHEMA)
        self._topics: dict[Topic, int | None] = {}
        self._defined: set[str] = set()

    def write(self, record: Record) -> None:
        if isinstance(record, Message):
            self._insert("messages", self._topics[record.topic], record.log_time, record.data)
        elif isinstance(record, Topic):
            facts = record.name, record.type, record.serialisation, record.qos, record.digest
            self._topics[record] = self._insert("topics", *facts)
            if record.definition_format and record.type not in self._defined:
                self._defined.add(record.type)
                definition = record.definition_format, record.definition.decode()
                self._insert("message_definitions", record.type, *definition, record.digest)

    def _insert(self, table: str, *values: object) -> int | None:
        marks = ", ?" * len(values)
        return self._database.execute(f"INSERT INTO {table} VALUES (NULL{marks})", values).lastrowid

    def finish(self, metadata: str) -> None:
        self._insert("metadata", VERSION, metadata)
        self._database.commit()

    def close(self) -> None:
        self._database.close()
