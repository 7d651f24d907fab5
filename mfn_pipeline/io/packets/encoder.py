"""Encoding cleaned frames at once, with the keyframes and about the bit rate of their source."""

import math
from fractions import Fraction

import av
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType

from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings.video_frame import converted, is_yuv
from mfn_pipeline.io.packets.annex_b import Codec

_X264 = {"preset": "veryfast", "x264-params": "keyint=infinite:scenecut=0"}
_X265 = {
    "preset": "ultrafast",
    "x265-params": "keyint=-1:scenecut=0:open-gop=0:repeat-headers=1:info=0:log-level=none",
}
_NO_DELAY = {"tune": "zerolatency", "forced-idr": "1"}
_RATE = 30
"""The encoders need one. Players take their times from the messages."""
_FIRST_CRF, _BEST_CRF, _WORST_CRF = 20, 6, 30
_CRF_PER_DOUBLING = 6
_HEADROOM = 1.5
"""A fast second encoding needs more bits than the first to keep its quality."""
_LEAST_FRAMES, _LEAST_CRF_STEP = 5, 2
"""A new rate factor needs a new encoder, so noise must not change it."""


class PacketEncoder:
    """One packet for each frame, and no B-frames. Frames may be left out, but not reordered."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._context: VideoCodecContext | None = None
        self._layout: dict[str, int | str] = {}
        self._crf, self._gop, self._count = _FIRST_CRF, -1, 0
        self._frames = self._bytes_in = self._bytes_out = 0

    def encode(
        self, frame: av.VideoFrame, colour_tags: dict[str, int], gop: int, source_size: int
    ) -> tuple[bytes, bool]:
        """The packet, and whether it is a keyframe. If a keyframe was left out, the next is one.

        `gop` numbers the source's group of pictures, and `source_size` is its packet's in bytes.
        """
        if self._codec == "hevc" and frame.format.name == "bgr24":
            frame = converted(frame, "gbrp", True)
        layout: dict[str, int | str] = {
            "width": frame.width,
            "height": frame.height,
            "pix_fmt": frame.format.name,
            **({"color_range": int(frame.color_range)} if is_yuv(frame.format) else {}),
            **colour_tags,
        }
        starts_gop = gop != self._gop
        # It is put back on success alone, since a failure leaves its references unknown.
        context, self._context = self._context, None
        try:
            if (starts_gop and self._adapt()) or not context or layout != self._layout:
                context = self._open(layout)
            frame.pict_type = PictureType.I if starts_gop else PictureType.NONE
            frame.pts = self._count = self._count + 1
            (packet,) = context.encode(frame)
        except (av.FFmpegError, ValueError) as error:
            kind = f"{frame.width}x{frame.height} {frame.format.name}"
            raise FrameError(f"a {kind} frame cannot be encoded as {self._codec}") from error
        self._context, self._layout, self._gop = context, layout, gop
        self._frames += 1
        self._bytes_in += source_size
        self._bytes_out += packet.size
        return bytes(packet), packet.is_keyframe

    def _adapt(self) -> bool:
        """Steer the rate factor by the frames since the last call. True if it changed."""
        if self._frames < _LEAST_FRAMES:
            return False
        step = _CRF_PER_DOUBLING * math.log2(self._bytes_out / self._bytes_in / _HEADROOM)
        self._frames = self._bytes_in = self._bytes_out = 0
        crf = min(max(round(self._crf + step), _BEST_CRF), _WORST_CRF)
        if abs(crf - self._crf) < _LEAST_CRF_STEP:
            return False
        self._crf = crf
        return True

    def _open(self, layout: dict[str, int | str]) -> VideoCodecContext:
        x264 = "libx264rgb" if layout["pix_fmt"] == "bgr24" else "libx264"
        name, options = (x264, _X264) if self._codec == "h264" else ("libx265", _X265)
        context = av.CodecContext.create(name, "w")
        assert isinstance(context, VideoCodecContext)
        context.options = {**options, **_NO_DELAY, "crf": str(self._crf)}
        context.framerate, context.time_base = Fraction(_RATE), Fraction(1, _RATE)
        context.thread_type = "SLICE"
        for attribute, value in layout.items():
            setattr(context, attribute, value)
        return context
