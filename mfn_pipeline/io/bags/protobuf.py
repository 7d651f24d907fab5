"""Foxglove's protobuf images and video, read as the ROS messages of the same names."""

from dataclasses import fields
from functools import lru_cache
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from rosbags.typesys.store import Typestore

from mfn_pipeline.io.bags.records import Topic


def ros_kind(topic: Topic) -> str:
    return topic.type.replace("foxglove.", "foxglove_msgs/msg/", 1)


def field_names(topic: Topic) -> set[str]:
    """By the schema in the bag. Empty if that cannot be read."""
    try:
        return set(_message_class(topic).DESCRIPTOR.fields_by_name)
    except Exception:
        return set()


def load(data: bytes, topic: Topic, store: Typestore) -> Any:
    message = _message_class(topic).FromString(data)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size:  # They could hold a second picture.
        raise ValueError("the message has fields that its schema lacks")
    values: dict[str, Any] = {"frame_id": ""}  # A schema may lack it, and the timestamp.
    values |= {name: getattr(message, name) for name in field_names(topic)}
    stamp = values.get("timestamp")
    time = (stamp.seconds, stamp.nanos) if stamp else (0, 0)
    values["timestamp"] = store.types["builtin_interfaces/msg/Time"](*time)
    values["data"] = np.frombuffer(message.data, np.uint8)
    return store.types[ros_kind(topic)](**values)


def dump(content: Any, topic: Topic) -> bytes:
    values = {field.name: getattr(content, field.name) for field in fields(content)}
    values["timestamp"] = {"seconds": content.timestamp.sec, "nanos": content.timestamp.nanosec}
    values["data"] = content.data.tobytes()
    message = _message_class(topic)(**{name: values[name] for name in field_names(topic)})
    return bytes(message.SerializeToString())


@lru_cache(256)
def _message_class(topic: Topic) -> Any:
    files = {
        file.name: file
        for file in descriptor_pb2.FileDescriptorSet.FromString(topic.definition).file
    }
    pool = descriptor_pool.DescriptorPool()

    def add(name: str) -> None:
        """A file must follow those that it imports, which writers do not all see to."""
        if file := files.pop(name, None):
            for dependency in file.dependency:
                add(dependency)
            pool.Add(file)

    for name in list(files):
        add(name)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(topic.type))
