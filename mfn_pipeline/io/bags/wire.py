"""Serialising the standard and the camera message types, for ROS 1, ROS 2 and protobuf."""

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.bags import protobuf, xcdr2
from mfn_pipeline.io.bags.records import Message, Topic
from mfn_pipeline.io.messages import DEFINITIONS

SERIALISATIONS = {"cdr": Stores.ROS2_JAZZY, "ros1": Stores.ROS1_NOETIC}


@cache
def types(serialisation: str) -> Typestore:
    store = get_typestore(SERIALISATIONS[serialisation])
    for kind, definition in DEFINITIONS.items():
        store.register(get_types_from_msg(definition, kind))
    return store


def load(message: Message, store: Typestore | None = None) -> Any:
    """`store` holds the type, if it is not a standard one."""
    data, topic = message.data, message.topic
    try:
        if topic.serialisation == "protobuf":
            return protobuf.load(data, topic, types("cdr"))
        store = store or types(topic.serialisation)
        if topic.serialisation == "ros1":
            return store.deserialize_ros1(data, topic.kind)
        if xcdr2.is_xcdr2(data):
            data = xcdr2.to_cdr(data, topic.kind, store.fielddefs)
        # rosbags slices what it is given, which copies anything but a view.
        return store.deserialize_cdr(memoryview(data), topic.kind)
    except Exception as error:
        raise FrameError(f"the message is not a valid {topic.type}") from error


def encapsulation(message: Message) -> bytes:
    """The first bytes, which in ROS 2 name the dialect and the byte order."""
    return message.data[:4]


def dump(content: Any, topic: Topic, like: bytes = b"") -> bytes:
    """In the `encapsulation` that `like` starts with."""
    if topic.serialisation == "protobuf":
        return protobuf.dump(content, topic)
    store = types(topic.serialisation)
    if topic.serialisation == "ros1":
        return bytes(store.serialize_ros1(content, topic.kind))
    if not xcdr2.is_xcdr2(like):
        return bytes(store.serialize_cdr(content, topic.kind))
    plain = bytes(store.serialize_cdr(content, topic.kind, little_endian=bool(like[1] & 1)))
    return xcdr2.from_cdr(plain, topic.kind, store.fielddefs, like[1])


def standard_definition(kind: str, serialisation: str) -> tuple[str, str] | None:
    """The definition and ROS 1 checksum of a type that `types` holds."""
    if serialisation not in SERIALISATIONS or kind not in types(serialisation).fielddefs:
        return None
    return types(serialisation).generate_msgdef(
        kind, ros_version=1 if serialisation == "ros1" else 2
    )
