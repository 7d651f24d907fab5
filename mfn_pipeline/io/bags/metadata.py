"""Rosbag2's metadata, in version 8: the newest whose QoS format Humble reads."""

import io
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from rosbags.rosbag2 import ReaderError
from rosbags.rosbag2.metadata import dump_qos_v8, parse_qos
from ruamel.yaml import YAML

from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.bags.records import Message, Record, Topic

VERSION = 8


@dataclass
class Tally:
    """What was written to one storage file."""

    name: str
    topics: dict[str, Topic] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    times: tuple[int, ...] = ()
    """The earliest and the latest, once there is a message."""

    def add(self, record: Record) -> None:
        if isinstance(record, Topic):
            self.topics.setdefault(record.name, record)
        elif isinstance(record, Message):
            self.counts[record.topic.name] += 1
            times = (record.log_time, *self.times)
            self.times = min(times), max(times)


def portable_qos(topic: Topic, original: dict[str, Any]) -> str:
    """The QoS that playback would use, which is the metadata's before the storage file's."""
    listed = (entry["topic_metadata"] for entry in original.get("topics_with_message_count", []))
    stated = next((t.get("offered_qos_profiles") for t in listed if t["name"] == topic.name), None)
    qos = stated or topic.qos
    if isinstance(qos, str) and qos.partition("history: ")[2][:1].isdigit():
        return qos
    try:
        return dump_qos_v8(parse_qos(qos))
    except (ReaderError, KeyError, TypeError) as error:
        raise MfnError(f"the QoS of {topic.name} cannot be read") from error


def describe(tallies: list[Tally], storage: str, original: dict[str, Any]) -> dict[str, Any]:
    topics = {name: topic for tally in tallies for name, topic in tally.topics.items()}
    mode = original.get("compression_mode") or ""
    return {
        "version": VERSION,
        "storage_identifier": storage,
        **_extent(tallies),
        "topics_with_message_count": [
            {
                "topic_metadata": {
                    "name": name,
                    "type": topic.type,
                    "serialization_format": topic.serialisation,
                    "offered_qos_profiles": topic.qos,
                    "type_description_hash": topic.digest,
                },
                "message_count": sum(tally.counts[name] for tally in tallies),
            }
            for name, topic in topics.items()
        ],
        "compression_format": original.get("compression_format") or "",
        "compression_mode": mode,
        "relative_file_paths": [
            t.name + (".zstd" if mode.upper() == "FILE" else "") for t in tallies
        ],
        "files": [{"path": tally.name, **_extent([tally])} for tally in tallies],
        "custom_data": original.get("custom_data"),
        "ros_distro": original.get("ros_distro") or "",
    }


def _extent(tallies: list[Tally]) -> dict[str, Any]:
    times = [time for tally in tallies for time in tally.times] or [0]
    return {
        "duration": {"nanoseconds": max(times) - min(times)},
        "starting_time": {"nanoseconds_since_epoch": min(times)},
        "message_count": sum(tally.counts.total() for tally in tallies),
    }


def to_yaml(content: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe"), io.StringIO()
    yaml.default_flow_style = False
    yaml.dump(content, text)
    return text.getvalue()
