"""One camera topic's messages as pictures, and back. Video makes that depend on earlier ones."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings.picture import Picture, bayer, interleaved
from mfn_pipeline.io.encodings.video_frame import editable
from mfn_pipeline.io.messages import is_video, open_message, single_channel, video_codec
from mfn_pipeline.io.packets.decoder import Decoded, PacketDecoder
from mfn_pipeline.io.packets.encoder import PacketEncoder

Opened = tuple[Picture, Callable[[], dict[str, Any]]]
"""A picture, and what gives the message's new fields once it is painted."""


class MessageFrame(NamedTuple):
    message: Any
    open: Callable[[], Opened]
    """Raises `FrameError` if the frame must be withheld."""


class TopicCodec:
    """Give `decode` every message of the topic, in order. Each comes back once, as a frame.

    A frame may be dropped, and may be opened on another thread than `decode` runs on. The new
    fields must be asked for in the frames' order, and every message that gets them must be sent,
    since each video packet builds on the one before.
    """

    def __init__(self, in_place: bool = False) -> None:
        """With `in_place`, a raw message's own data may be painted."""
        self._open_still = partial(_open_still, in_place=in_place)
        self._video: tuple[PacketDecoder[Any], PacketEncoder] | None = None

    def decode(self, message: Any) -> list[MessageFrame]:
        """The frames that are now complete: this message's alone, unless there are B-frames."""
        if not is_video(message):
            return [*self.flush(), MessageFrame(message, partial(self._open_still, message))]
        try:
            codec = video_codec(message)
        except FrameError as error:
            return [*self.flush(), MessageFrame(message, partial(withhold, str(error)))]
        earlier = []
        if not self._video or self._video[0].codec != codec:
            earlier, self._video = self.flush(), (PacketDecoder(codec), PacketEncoder(codec))
        return earlier + self._frames(self._video[0].decode(bytes(message.data), message))

    def flush(self) -> list[MessageFrame]:
        """The frames that are left when the topic ends."""
        return self._frames(self._video[0].flush()) if self._video else []

    def _frames(self, results: list[tuple[Any, Decoded | str]]) -> list[MessageFrame]:
        assert self._video
        return [
            MessageFrame(message, partial(withhold, result))
            if isinstance(result, str)
            else MessageFrame(message, partial(_open_video, message, result, self._video[1]))
            for message, result in results
        ]


def withhold(why: str) -> Opened:
    raise FrameError(why)


def _open_still(message: Any, in_place: bool) -> Opened:
    picture, data = open_message(message, in_place)
    return picture, lambda: {"data": data()}


def _open_video(message: Any, decoded: Decoded, encoder: PacketEncoder) -> Opened:
    frame = editable(decoded.pixels)
    # `fields` is kept while the frame waits, so it must not refer to the decoder's pixels.
    picture, gop, size = frame.picture, decoded.gop, decoded.packet_size
    if (name := single_channel(message)) and picture.cell == (2, 2):
        luma, *chroma = (plane.samples for plane in picture.planes)
        for plane in chroma:  # It should be flat already. If not, it would keep silhouettes.
            plane[:] = plane[0, 0]
        picture = interleaved(luma[..., None], name) if name == "mono" else bayer(luma, name)

    def fields() -> dict[str, Any]:
        packet, is_keyframe = encoder.encode(frame.finish(), frame.colour_tags, gop, size)
        flags = {"flags": int(is_keyframe)} if hasattr(message, "flags") else {}
        return {"data": np.frombuffer(packet, np.uint8), **flags}

    return picture, fields
