"""What every storage format is reduced to."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple, Protocol


@dataclass(frozen=True, eq=False)
class Topic:
    """One connection of one storage file."""

    name: str
    type: str
    serialisation: str
    definition: bytes = b""
    definition_format: str = ""
    digest: str = ""
    qos: str = ""
    extras: tuple[tuple[str, str], ...] = ()
    """What only its own format knows: mcap's channel metadata, ROS 1's caller and latching."""

    @property
    def kind(self) -> str:
        """The type as ROS 2 spells it. In mcap, ROS 1's types lack the `msg` part."""
        return self.type.replace("/", "/msg/") if self.type.count("/") == 1 else self.type


class Message(NamedTuple):
    topic: Topic
    data: bytes
    log_time: int
    publish_time: int = 0
    sequence: int = 0


class Attachment(NamedTuple):
    """An mcap attachment, or (with `entries`) an mcap metadata record."""

    name: str
    data: bytes
    media_type: str = ""
    log_time: int = 0
    create_time: int = 0
    entries: dict[str, str] | None = None


Record = Topic | Message | Attachment


class Writer(Protocol):
    def write(self, record: Record) -> None: ...

    def finish(self, metadata: str) -> None:
        """Write the index. `metadata` is the YAML that rosbag2 keeps inside a storage file."""

    def close(self) -> None: ...


class Reader(Protocol):
    cut: bool
    """Whether the file ends early, as after a power loss."""

    def records(self) -> Iterator[Record]:
        """In the order in which they were stored; each topic before its messages."""

    def stated_counts(self) -> Counter[str] | None:
        """Messages by topic according to the file's own index, if it has one."""

    def close(self) -> None: ...


def zeros_follow(file: IO[bytes]) -> bool:
    """Whether the next record was never written, so that the last one may end in zeros too."""
    following = file.read(4)
    file.seek(-len(following), os.SEEK_CUR)
    return following == bytes(4)
