"""A first pass over a bag: which topics are cameras, and which may hide pictures from us."""

import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache

from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.bags import contents, protobuf, wire
from mfn_pipeline.io.bags.contents import PICTURE_BYTES
from mfn_pipeline.io.bags.definitions import has_definition, types_of
from mfn_pipeline.io.bags.records import Attachment, Message, Record, Topic
from mfn_pipeline.io.messages import CAMERA_TYPES, DEFINITIONS, require_cleanable

_CLOUDS = ("sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/PointCloud")
_COLOUR_FIELD = re.compile(r"rgba?|bgra?|[rgb]|red|green|blue|colou?r", re.IGNORECASE)
_VIDEO_TYPE = re.compile(r"video|ffmpeg|theora|h26[45]|CompressedImage|RawImage", re.IGNORECASE)
_GEOMETRY = re.compile(r"nav_msgs/|map_msgs/|visualization_msgs/")
_NO_PICTURES = re.compile(rf"{_GEOMETRY.pattern}|rcl_interfaces/|sensor_msgs/msg/\w*LaserScan$")
"""Standard types whose arrays hold occupancy, meshes, parameters and ranges."""
_EMBEDDED_IMAGE = re.compile(r"sensor_msgs(/|::)(msg(/|::))?(Compressed)?Image\b")
_BYTE_ARRAY = re.compile(
    r"\b(u?int8|uint16|byte|char|octet)(\[(<=\d+|\d{3,})?\]|__\d{3,}| \w+\[\d{3,}\])"
    r"|sequence<\s*(u?int8|uint16|char|octet)\b|MultiArrayLayout"
)


@lru_cache(4096)
def is_camera(topic: Topic) -> bool:
    """A type with the name of a camera's but with other fields is not: they might hold pixels."""
    if topic.serialisation == "protobuf":
        kind, names = protobuf.ros_kind(topic), protobuf.field_names(topic)
        known = wire.types("cdr").fielddefs[kind][1] if kind in DEFINITIONS else []
        return "data" in names and names <= dict(known).keys()
    if topic.kind not in CAMERA_TYPES or topic.serialisation not in wire.SERIALISATIONS:
        return False
    if topic.kind not in DEFINITIONS:
        return True
    store, standard = types_of(topic), wire.types(topic.serialisation)
    return store is not None and store.fielddefs[topic.kind] == standard.fielddefs[topic.kind]


class Survey:
    def __init__(self) -> None:
        self.names: set[str] = set()
        """Of every topic and attachment."""
        self.frames: Counter[str] = Counter()
        """Messages on each image topic."""
        self._cleanable: set[str] = set()
        self._uncleanable: dict[str, str] = {}
        self._suspect: dict[str, str] = {}

    @property
    def risks(self) -> dict[str, str]:
        """Why each topic can be neither cleaned nor copied unasked."""
        hopeless = {n: why for n, why in self._uncleanable.items() if n not in self._cleanable}
        return hopeless | self._suspect

    def add(self, record: Record) -> None:
        if isinstance(record, Message):
            self._add_message(record)
            return
        self.names.add(record.name)
        if isinstance(record, Attachment) and _attachment_may_hold_a_picture(record.data):
            self._suspect[record.name] = "an attachment that could hold a picture"
        elif isinstance(record, Topic) and is_camera(record):
            self.frames[record.name] += 0

    def _add_message(self, message: Message) -> None:
        name = message.topic.name
        if not is_camera(message.topic):
            if name not in self._suspect and (why := _suspicion(message)):
                self._suspect[name] = why
            return
        self.frames[name] += 1
        if name not in self._cleanable:
            try:
                require_cleanable(wire.load(message))
                self._cleanable.add(name)
            except FrameError as error:
                self._uncleanable.setdefault(name, str(error))


def _suspicion(message: Message) -> str | None:
    topic = message.topic
    if topic.kind in _CLOUDS and topic.serialisation in wire.SERIALISATIONS:
        return _cloud_suspicion(message)
    always, if_large = _type_suspicion(topic)
    if always or len(message.data) < PICTURE_BYTES:
        return always
    if if_large:
        return if_large
    found = contents.in_bytes(message.data) or _in_fields(message)
    return found and f"holds {found}"


def _in_fields(message: Message) -> str | None:
    topic = message.topic
    if _GEOMETRY.match(topic.kind):
        return None
    if store := types_of(topic):
        with suppress(FrameError):
            return contents.in_message(
                wire.load(message, store), not _NO_PICTURES.match(topic.kind)
            )
    filled = len(message.data) - message.data.count(0) >= PICTURE_BYTES
    return f"data that cannot be read as {topic.type}" if filled else None


@lru_cache(4096)
def _type_suspicion(topic: Topic) -> tuple[str | None, str | None]:
    """What is wrong with any message of this type, and with a large one."""
    if _NO_PICTURES.match(topic.kind):
        return None, None
    if topic.kind in DEFINITIONS or protobuf.ros_kind(topic) in DEFINITIONS:
        return f"{topic.type} in an unknown serialisation, or with other fields than usual", None
    if _VIDEO_TYPE.search(topic.type):
        return f"{topic.type} is a video or image format that cannot be cleaned", None
    if has_definition(topic):
        text = topic.definition.decode(errors="replace")
    elif standard := wire.standard_definition(topic.kind, topic.serialisation):
        text = standard[0]
    else:
        return None, f"large messages of the undefined type {topic.type}"
    text = re.sub(r"(#|//).*", "", text)
    if _EMBEDDED_IMAGE.search(text):
        return f"{topic.type} embeds an image", None
    return None, f"large byte arrays in {topic.type}" if _BYTE_ARRAY.search(text) else None


def _cloud_suspicion(message: Message) -> str | None:
    try:
        cloud = wire.load(message)
    except FrameError as error:
        return str(error)
    fields = cloud.fields if hasattr(cloud, "fields") else cloud.channels
    return (
        "a coloured point cloud" if any(_COLOUR_FIELD.fullmatch(f.name) for f in fields) else None
    )


def _attachment_may_hold_a_picture(data: bytes) -> bool:
    binary = len(data) >= PICTURE_BYTES and re.search(rb"[\x00-\x08\x0e-\x1a]|^P[2356]\s", data)
    return bool(binary or contents.in_bytes(data) or contents.in_text(data.decode("latin-1")))
