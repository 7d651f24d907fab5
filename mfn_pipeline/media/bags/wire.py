"""Serialising the standard message types, for ROS 1 and ROS 2."""

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from mfn_pipeline.errors import FrameError
from mfn_pipeline.media.bags.records import Message, Topic

SERIALISATIONS = {"cdr": Stores.ROS2_JAZZY, "ros1": Stores.ROS1_NOETIC}


@cache
def types(serialisation: str) -> Typestore:
    return get_typestore(SERIALISATIONS[serialisation])


def load(message: Message) -> Any:
    store = types(message.topic.serialisation)
    read = (
        store.deserialize_ros1 if message.topic.serialisation == "ros1" else store.deserialize_cdr
    )
    try:
        return read(message.data, message.topic.type)
    except Exception as error:
        raise FrameError(f"the message is not a valid {message.topic.type}") from error


def dump(content: Any, topic: Topic) -> bytes:
    store = types(topic.serialisation)
    write = store.serialize_ros1 if topic.serialisation == "ros1" else store.serialize_cdr
    return bytes(write(content, topic.type))


def standard_definition(kind: str, serialisation: str) -> tuple[str, str] | None:
    """The definition and ROS 1 checksum of a type that comes with ROS."""
    if serialisation not in SERIALISATIONS or kind not in types(serialisation).fielddefs:
        return None
    return types(serialisation).generate_msgdef(
        kind, ros_version=1 if serialisation == "ros1" else 2
    )
