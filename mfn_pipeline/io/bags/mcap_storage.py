"""Mcap files, read as a stream so that one without its index still opens."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from typing import IO

from mcap import records as mcap
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC, CompressionType, Writer

from mfn_pipeline.io.bags.records import Attachment, Message, Record, Topic, zeros_follow

_QOS, _DIGEST = "offered_qos_profiles", "topic_type_hash"
_OWN_METADATA = "rosbag2"


class McapReader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.profile, self.compression = "ros2", ""
        self._size = file.seek(0, os.SEEK_END)
        file.seek(max(self._size - len(MCAP0_MAGIC), 0))
        self.cut = self._size <= len(MCAP0_MAGIC) or file.read() != MCAP0_MAGIC
        file.seek(0)
        if not MCAP0_MAGIC.startswith(file.read(len(MCAP0_MAGIC))):
            raise ValueError("it is not an mcap file")

    def records(self) -> Iterator[Record]:
        schemas: dict[int, mcap.Schema] = {}
        topics: dict[int, Topic] = {}
        for record in self._stream():
            match record:
                case mcap.Header():
                    self.profile = record.profile
                case mcap.Schema():
                    schemas[record.id] = record
                case mcap.Channel() if record.id not in topics:
                    topics[record.id] = _topic(record, schemas.get(record.schema_id))
                    yield topics[record.id]
                case mcap.Message():
                    times = record.log_time, record.publish_time, record.sequence
                    yield Message(topics[record.channel_id], record.data, *times)
                case mcap.Attachment():
                    yield Attachment(
                        record.name,
                        record.data,
                        record.media_type,
                        record.log_time,
                        record.create_time,
                    )
                case mcap.Metadata() if record.name != _OWN_METADATA:
                    yield Attachment(
                        record.name, json.dumps(record.metadata).encode(), entries=record.metadata
                    )

    def _stream(self) -> Iterator[mcap.McapRecord]:
        self._file.seek(0)
        try:
            for record in StreamReader(
                self._file, emit_chunks=True, record_size_limit=self._size
            ).records:
                if self.cut and zeros_follow(self._file):
                    return
                if isinstance(record, mcap.Chunk):
                    self.compression = self.compression or record.compression
                    yield from breakup_chunk(record, validate_crc=True)
                # The library returns what is left of a record that the cut runs through.
                elif not self.cut or self._file.tell() < self._size:
                    yield record
        except Exception as error:
            if not self.cut or isinstance(error, OSError):
                raise

    def stated_counts(self) -> Counter[str] | None:
        self._file.seek(0)
        summary = None if self.cut else SeekingReader(self._file).get_summary()
        if not summary or not summary.statistics:
            return None
        if summary.statistics.message_count and not summary.channels:
            return None
        counts: Counter[str] = Counter()
        for channel, count in summary.statistics.channel_message_counts.items():
            counts[summary.channels[channel].topic] += count
        return counts

    def close(self) -> None:
        self._file.close()


def _topic(channel: mcap.Channel, schema: mcap.Schema | None) -> Topic:
    schema = schema or mcap.Schema(id=0, name="", encoding="", data=b"")
    return Topic(
        channel.topic,
        schema.name,
        channel.message_encoding,
        schema.data,
        schema.encoding,
        channel.metadata.get(_DIGEST, ""),
        channel.metadata.get(_QOS, ""),
        tuple(channel.metadata.items()),
    )


class McapWriter:
    def __init__(self, file: IO[bytes], profile: str, compression: str) -> None:
        self._file, self._profile = file, profile
        self._writer = Writer(file, compression=CompressionType[compression.upper() or "NONE"])
        self._writer.start(profile, "mfn_node")
        self._schemas: dict[tuple[str, str, bytes], int] = {("", "", b""): 0}
        self._channels: dict[Topic, int] = {}

    def write(self, record: Record) -> None:
        match record:
            case Topic():
                schema = record.type, record.definition_format, record.definition
                if schema not in self._schemas:
                    self._schemas[schema] = self._writer.register_schema(*schema)
                metadata = dict(record.extras)
                if record.qos or self._profile == "ros2":
                    metadata[_QOS] = record.qos
                self._channels[record] = self._writer.register_channel(
                    record.name, record.serialisation, self._schemas[schema], metadata
                )
            case Message(topic, data, log_time, publish_time, sequence):
                self._writer.add_message(
                    self._channels[topic], log_time, data, publish_time, sequence
                )
            case Attachment(name, data, media_type, log_time, create_time, None):
                self._writer.add_attachment(create_time, log_time, name, media_type, data)
            case Attachment():
                self._writer.add_metadata(record.name, record.entries or {})

    def finish(self, metadata: str) -> None:
        if self._profile == "ros2":
            self._writer.add_metadata(_OWN_METADATA, {"serialized_metadata": metadata})
        self._writer.finish()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        self._file.close()
