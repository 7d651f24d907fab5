"""The frames of a bag's camera topics, and the records that each becomes once it is cleaned."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.bags import wire
from mfn_pipeline.io.bags.records import Message, Record, Topic
from mfn_pipeline.io.codec import MessageFrame, TopicCodec, withhold
from mfn_pipeline.io.encodings.picture import Picture
from mfn_pipeline.io.job import RecordedFrame
from mfn_pipeline.io.messages import IMAGE, header_fields, provenance_fields, time_of
from mfn_pipeline.lens import Lens

Records = list[Record | None]
LensAt = Callable[[float, tuple[int, ...]], Lens | None]
"""From a frame's time and shape."""


class BagCamera:
    """One camera topic, over all files of a bag.

    B-frames come out in another order than their messages. A picture keeps its own stamp, but
    takes the oldest log time that is free, so that playback gives the new packets in order.
    """

    def __init__(self, lens_at: LensAt = lambda time, shape: None) -> None:
        self._codec, self._lens_at = TopicCodec(in_place=True), lens_at
        self._free: deque[Message] = deque()
        self._topic: Topic | None = None
        self._provenance: Topic | None = None

    def add(
        self, message: Message, provenance: Topic | None = None
    ) -> list[RecordedFrame[Records]]:
        # A frame that the decoder held over the end of a file is written to the next.
        self._topic, self._provenance = message.topic, provenance
        # Many frames wait at once, so each is kept only as its content.
        self._free.append(message._replace(data=wire.encapsulation(message)))
        try:
            content = wire.load(message)
        except FrameError as error:
            return self._recorded([MessageFrame(None, partial(withhold, str(error)))])
        if hasattr(content, "step"):  # Raw pixels are painted where they lie.
            content.data = content.data.copy()
        return self._recorded(self._codec.decode(content))

    def flush(self) -> list[RecordedFrame[Records]]:
        return self._recorded(self._codec.flush())

    def _recorded(self, frames: list[MessageFrame]) -> list[RecordedFrame[Records]]:
        assert self._topic
        pairs = ((frame, self._free.popleft()._replace(topic=self._topic)) for frame in frames)
        return [_recorded(*pair, self._provenance, self._lens_at) for pair in pairs]


def _recorded(
    frame: MessageFrame, message: Message, provenance: Topic | None, lens_at: LensAt
) -> RecordedFrame[Records]:
    def read() -> tuple[Picture, float, Callable[[Bytes], Records]]:
        content, (picture, fields) = frame.message, frame.open()
        stamp = time_of(content, message.log_time / 1e9)
        picture.lens = lens_at(stamp, picture.bgr.shape)

        def results(origins: Bytes) -> Records:
            masks = []
            if provenance:
                mask = _mask(content, origins, provenance)
                masks = [message._replace(topic=provenance, data=mask)]
            painted = wire.dump(replace(content, **fields()), message.topic, message.data)
            return [message._replace(data=painted), *masks]

        return picture, stamp, results

    topic, time = message.topic.name, "{}.{:09d}".format(*divmod(message.log_time, 10**9))
    return RecordedFrame(
        f"{topic} at {time}",
        Path(re.sub(r"\W", "_", topic.strip("/")), f"{time}.png"),
        topic,
        read,
    )


def _mask(content: Any, origins: Bytes, topic: Topic) -> bytes:
    types = wire.types(topic.serialisation).types
    sequence = {"seq": 0} if topic.serialisation == "ros1" else {}
    own = types["std_msgs/msg/Header"](**sequence, **header_fields(content))
    header = getattr(content, "header", own)
    mask = types[IMAGE](header=header, data=origins.reshape(-1), **provenance_fields(origins))
    return wire.dump(mask, topic)
