"""Decoding one topic's packets, and never giving a frame that was predicted from a lost one."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import av
from av.video.codeccontext import VideoCodecContext

from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings.picture import MOST_PIXELS
from mfn_pipeline.io.packets import annex_b

_T = TypeVar("_T")
_LONGEST_DELAY = 32
"""Packets. No frame is shown later than this, so by then the decoder has skipped it."""
_NOT_STARTED = "it precedes the first keyframe"
_BROKEN = "a video packet was lost or corrupt, and no keyframe has come since"
_SKIPPED = "it depends on video packets that are missing"


@dataclass(frozen=True)
class Decoded:
    pixels: av.VideoFrame
    gop: int
    """The number of its group of pictures, which rises at each keyframe."""
    packet_size: int


class _Sent(NamedTuple):
    size: int
    is_keyframe: bool


class PacketDecoder(Generic[_T]):
    """Each packet's `tag` comes back once: with its frame, or with the reason why it has none.

    Frames come in display order. That is at once, unless the stream allows B-frames.
    """

    def __init__(self, codec: annex_b.Codec) -> None:
        self.codec = codec
        self._context: VideoCodecContext | None = None
        self._numbers = annex_b.FrameNumbers()
        self._parameter_sets: dict[int, bytes] = {}
        self._sent: dict[int, tuple[_T, _Sent]] = {}
        self._count = self._gop = 0
        self._why_idle = _NOT_STARTED

    def decode(self, data: bytes, tag: _T) -> list[tuple[_T, Decoded | str]]:
        try:
            unit = annex_b.parse(data, self.codec)
            # The H.265 decoder raises by itself when a reference is missing.
            follows = self.codec == "hevc" or self._numbers.follows(unit)
        except FrameError as error:
            return [*self.flush(), (tag, str(error))]
        self._parameter_sets |= unit.parameter_sets
        if not unit.slices:
            return [(tag, "the message holds no picture")]
        if unit.pictures != 1:
            return [*self.flush(), (tag, "the message does not hold exactly one frame")]
        earlier = [] if follows else self.flush()
        if not self._context:
            if not unit.is_keyframe:
                return [*earlier, (tag, self._why_idle)]
            self._context = self._open()
        # Some cameras send their parameter sets just once, or in a message of their own.
        known = [content for _, content in sorted(self._parameter_sets.items())]
        packet = av.Packet(b"".join(known) + data)
        packet.pts = self._count = self._count + 1
        self._sent[self._count] = tag, _Sent(len(data), unit.is_keyframe)
        results, is_intact = self._receive(packet)
        if not is_intact:
            return earlier + results + self._abandon(_BROKEN)
        skipped = [n for n in self._sent if n < self._count - _LONGEST_DELAY]
        return earlier + [(self._sent.pop(n)[0], _SKIPPED) for n in skipped] + results

    def flush(self) -> list[tuple[_T, Decoded | str]]:
        """What the decoder still holds. It then waits for a keyframe."""
        return self._receive(None)[0] + self._abandon(_SKIPPED) if self._context else []

    def _open(self) -> VideoCodecContext:
        context = av.CodecContext.create(self.codec, "r")
        assert isinstance(context, VideoCodecContext)
        # A concealed error smears people past what a detector knows. H.264's marks its frame as
        # corrupt; `explode` would also stop that decoder from starting at an open GOP.
        errors = {"err_detect": "explode"} if self.codec == "hevc" else {}
        context.options = {"max_pixels": str(MOST_PIXELS), **errors}
        context.thread_count = 1  # With threads, errors come late or not at all.
        return context

    def _receive(
        self, packet: "av.Packet[Any] | None"
    ) -> tuple[list[tuple[_T, Decoded | str]], bool]:
        """The frames up to the first error, and whether there was none."""
        assert self._context
        results: list[tuple[_T, Decoded | str]] = []
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError:
            return results, False
        for frame in frames:
            if frame.is_corrupt or frame.pts not in self._sent:
                return results, False
            tag, sent = self._sent.pop(frame.pts)
            self._gop += sent.is_keyframe
            results.append((tag, Decoded(frame, self._gop, sent.size)))
        return results, True

    def _abandon(self, why: str) -> list[tuple[_T, Decoded | str]]:
        held, self._sent = self._sent, {}
        self._context, self._why_idle = None, _BROKEN
        return [(tag, why) for tag, _ in held.values()]
