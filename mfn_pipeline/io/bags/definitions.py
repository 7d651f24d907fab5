"""The message definitions that a bag carries, as types that can be read."""

import re
from functools import lru_cache

from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import Typesdict
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from mfn_pipeline.io.bags import wire
from mfn_pipeline.io.bags.records import Topic


def has_definition(topic: Topic) -> bool:
    known = topic.definition_format in ("ros1msg", "ros2msg", "ros2idl")
    return known and bool(topic.definition.strip())


@lru_cache(4096)
def types_of(topic: Topic) -> Typestore | None:
    """Just the topic's type and its parts. None if the definition is missing or unreadable."""
    try:
        known = wire.types(topic.serialisation).fielddefs | _parse(topic)
        store = get_typestore(Stores.EMPTY)
        store.register(_with_parts(topic.kind, known))
    except Exception:
        return None
    return store


def _parse(topic: Topic) -> Typesdict:
    if not has_definition(topic):
        return {}
    text = topic.definition.decode(errors="replace")
    if topic.definition_format != "ros2idl":
        return get_types_from_msg(text, topic.kind)
    files = re.split(r"^=+\nIDL: .*\n", text, flags=re.MULTILINE)
    return {n: d for file in files if file.strip() for n, d in get_types_from_idl(file).items()}


def _with_parts(kind: str, known: Typesdict) -> Typesdict:
    found = {kind: known[kind]}
    for _, field in known[kind][1]:
        item = field if field[0] == Nodetype.BASE or field[0] == Nodetype.NAME else field[1][0]
        if item[0] == Nodetype.NAME:
            found |= _with_parts(item[1], known)
    return found
