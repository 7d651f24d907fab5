"""ROS 1 bags. They are read front to back, since a recording that was cut has no index."""

import io
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import lz4.frame
from rosbags import rosbag1
from rosbags.interfaces import Connection
from rosbags.rosbag1.reader import (
    Header,
    RecordType,
    decompressors,
    normalize,
    read_bytes,
    read_uint32,
)
from rosbags.typesys.msg import normalize_msgtype

from mfn_pipeline.io.bags.records import Message, Record, Topic, zeros_follow

_MAGIC = b"#ROSBAG V2.0\n"


class Ros1Reader:
    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("rb")
        self.compression = "none"
        try:
            if self._file.read(len(_MAGIC)) != _MAGIC:
                raise ValueError("it is not a ROS 1 bag of version 2.0")
            header = Header.read(self._file, RecordType.BAGHEADER)
            if header.get("encryptor"):
                raise ValueError("it is encrypted")
            index = self._file.seek(header.get_uint64("index_pos"))
        except Exception:
            self._file.close()
            raise
        self.cut = not index or (
            not any(self._file.read(4)) and header.get_uint32("conn_count") > 0
        )

    def records(self) -> Iterator[Record]:
        self._file.seek(len(_MAGIC))
        try:
            yield from self._read(self._file, self._path.stat().st_size, {})
        except Exception as error:
            if not self.cut or isinstance(error, OSError):
                raise

    def _read(self, file: BinaryIO, size: int, topics: dict[int, Topic]) -> Iterator[Record]:
        while file.tell() < size:
            header = Header.read(file)
            kind = header.get_uint8("op")
            if kind == RecordType.CONNECTION:
                topic = _topic(normalize(header.get_string("topic")), Header.read(file))
                if topics.setdefault(header.get_uint32("conn"), topic) is topic:
                    yield topic
            elif kind == RecordType.MSGDATA:
                data = read_bytes(file, read_uint32(file))
                if self.cut and zeros_follow(file):
                    return
                yield Message(topics[header.get_uint32("conn")], data, header.get_time("time"))
            elif kind == RecordType.CHUNK and header["compression"] != b"none":
                self.compression = header.get_string("compression")
                data = decompressors[self.compression](read_bytes(file, read_uint32(file)))
                yield from self._read(io.BytesIO(data), len(data), topics)
            elif kind == RecordType.CHUNK:
                read_uint32(file)  # Its records follow, even if the cut left its length unwritten.
            else:
                file.seek(read_uint32(file), os.SEEK_CUR)

    def stated_counts(self) -> Counter[str] | None:
        if self.cut:
            return None
        with rosbag1.Reader(self._path) as reader:
            return Counter({name: topic.msgcount for name, topic in reader.topics.items()})

    def close(self) -> None:
        self._file.close()


def _topic(name: str, facts: Header) -> Topic:
    extras = tuple(
        (key, facts.get_string(key)) for key in ("callerid", "latching") if facts.get(key)
    )
    kind = normalize_msgtype(facts.get_string("type"))
    definition, digest = facts["message_definition"], facts.get_string("md5sum")
    return Topic(name, kind, "ros1", definition, "ros1msg", digest, extras=extras)


class Ros1Writer:
    def __init__(self, path: Path, compression: str) -> None:
        self._writer = rosbag1.Writer(path)
        if compression != "none":
            self._writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
        if compression == "lz4":
            self._writer.compressor = _lz4
        self._writer.open()
        self._connections: dict[object, Connection] = {}

    def write(self, record: Record) -> None:
        if isinstance(record, Message):
            self._writer.write(self._connections[_key(record.topic)], record.log_time, record.data)
        elif isinstance(record, Topic) and _key(record) not in self._connections:
            extras = dict(record.extras)
            self._connections[_key(record)] = self._writer.add_connection(
                record.name,
                record.type,
                msgdef=record.definition.decode(),
                md5sum=record.digest,
                callerid=extras.get("callerid"),
                latching=int(extras["latching"]) if "latching" in extras else None,
            )

    def finish(self, metadata: str) -> None:
        self._writer.close()

    def close(self) -> None:
        if self._writer.bio:
            self._writer.bio.close()


def _lz4(chunk: bytes) -> bytes:
    """The only kind of frame that ROS 1's own `roslz4` reads."""
    return bytes(
        lz4.frame.compress(chunk, block_linked=False, content_checksum=True, store_size=False)
    )


def _key(topic: Topic) -> object:
    """A publisher that restarts is recorded twice, but can be written only once."""
    return topic.name, topic.digest, topic.extras
