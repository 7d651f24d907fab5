"""PyAV frames as pictures, with none of their depth, chroma or alpha lost."""

from collections.abc import Callable
from dataclasses import dataclass

import av
import numpy as np
from av.video.format import names
from av.video.reformatter import ColorRange

from mfn_pipeline.arrays import Samples
from mfn_pipeline.io.encodings.picture import Picture, check_size, interleaved, yuv

_CHROMA_STEPS = {
    "410": (4, 4),
    "411": (1, 4),
    "420": (2, 2),
    "422": (1, 2),
    "440": (2, 1),
    "444": (1, 1),
}
"""The rows and columns of luma that share a chroma sample."""
_DEPTHS = (8, 9, 10, 12, 14, 16)
_PACKED = {"bgr24": 3, "bgra": 4}
_UNSPECIFIED = 2
_NO_YUV_TAGS = (0, 3)
"""Reserved values of the colour tags; as a matrix, 0 says RGB."""
_BT601 = 6
"""FFmpeg's `AVCOL_SPC_SMPTE170M`. Readers that ignore a video's tags assume this matrix."""


@dataclass
class EditableFrame:
    """A copy of a decoded frame, in one of the formats that `working_format` names."""

    picture: Picture
    finish: Callable[[], av.VideoFrame]
    """Gives the frame once the picture is painted."""
    colour_tags: dict[str, int]
    """The decoded frame's, as attributes for an encoder's context."""


def is_yuv(pixels: av.VideoFormat) -> bool:
    return len(pixels.components) >= 3 and not (pixels.is_rgb or pixels.is_bayer)


def is_full_range(frame: av.VideoFrame) -> bool:
    """As FFmpeg shows it: RGB and grey always are."""
    tagged = frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")
    return tagged or not is_yuv(frame.format)


def depth(pixels: av.VideoFormat) -> int:
    # A Bayer format shares one sample's bits out among three components.
    bits = [component.bits for component in pixels.components]
    return sum(bits) if pixels.is_bayer else max(bits)


def subsampling(pixels: av.VideoFormat) -> str:
    step = 4 // pixels.chroma_height(4), 4 // pixels.chroma_width(4)
    return next(name for name, known in _CHROMA_STEPS.items() if known == step)


def working_format(pixels: av.VideoFormat, chroma: str | None = None) -> str:
    """The planar or 8-bit BGR format that holds these samples, or the same with other `chroma`."""
    bits = min(depth(pixels), _DEPTHS[-1])
    alpha = "a" * any(component.is_alpha for component in pixels.components)
    if is_yuv(pixels):
        stems = [f"yuv{alpha}{chroma or subsampling(pixels)}p", f"yuv{alpha}444p"]
    elif len(pixels.components) == 1 and not pixels.has_palette:
        stems = ["gray"]
    elif bits <= 8:
        return "bgra" if alpha or pixels.has_palette else "bgr24"
    else:
        stems = [f"gbr{alpha}p"]
    candidates = (stem + f"{n}le" * (n > 8) for stem in stems for n in _DEPTHS if n >= bits)
    return next(name for name in candidates if name in names)


def converted(frame: av.VideoFrame, name: str, full_range: bool) -> av.VideoFrame:
    """In another pixel format. Left to itself, FFmpeg would keep RGB's range and matrix for YUV.

    The frame's colour tags are cleared on the way.
    """
    if _plain_name(frame) == name and full_range == is_full_range(frame):
        return frame
    # FFmpeg refuses the reserved values that some cameras put in these, though it needs none.
    frame.colorspace = frame.color_primaries = frame.color_trc = _UNSPECIFIED
    from_rgb = is_yuv(av.VideoFormat(name)) and not is_yuv(frame.format)
    result = frame.reformat(
        format=name,
        dst_colorspace="ITU601" if from_rgb else None,
        src_color_range=ColorRange.JPEG if is_full_range(frame) else ColorRange.MPEG,
        dst_color_range=ColorRange.JPEG if full_range else ColorRange.MPEG,
    )
    if from_rgb:
        result.colorspace = _BT601
    return result


def editable(decoded: av.VideoFrame) -> EditableFrame:
    """The decoder still predicts from its own frame, whose side data must not be passed on."""
    check_size(decoded.width, decoded.height)
    full_range = is_full_range(decoded)
    tags = _colour_tags(decoded)
    frame = rearranged(converted(decoded, working_format(decoded.format), full_range))
    planes, bits = _planes(frame), depth(frame.format)
    if is_yuv(frame.format):
        steps = _CHROMA_STEPS[subsampling(frame.format)]
        picture = yuv([plane[..., 0] for plane in planes[:3]], steps, full_range, bits)
        picture.alpha = planes[3][..., 0] if planes[3:] else None
        return EditableFrame(picture, lambda: frame, tags)
    if frame.format.name in _PACKED:
        order = "bgra"[: _PACKED[frame.format.name]]
        return EditableFrame(interleaved(planes[0], order), lambda: frame, tags)
    channels = [planes[1], planes[0], *planes[2:]] if planes[1:] else planes
    samples = np.dstack(channels)

    def finish() -> av.VideoFrame:
        for index, channel in enumerate(channels):
            channel[..., 0] = samples[..., index]
        return frame

    order = "bgra"[: len(planes)] if planes[1:] else "mono"
    # 16-bit words often hold a sensor's 10 or 12 bits, so their white is not known.
    white = (1 << bits) - 1 if bits < 16 else None
    return EditableFrame(interleaved(samples, order, white), finish, tags)


def rearranged(
    source: av.VideoFrame, move: Callable[[Samples], Samples] = lambda plane: plane
) -> av.VideoFrame:
    """A new frame of a working format, with the planes that `move` makes of the source's."""
    planes = [move(plane) for plane in _planes(source)]
    height, width = planes[0].shape[:2]
    frame = av.VideoFrame(width, height, _plain_name(source))
    if is_yuv(frame.format):
        frame.color_range = ColorRange.JPEG if is_full_range(source) else ColorRange.MPEG
    for target, plane in zip(_planes(frame), planes, strict=True):
        target[:] = plane
    return frame


def _plain_name(frame: av.VideoFrame) -> str:
    """A `yuvj` format is a `yuv` one with the full range."""
    return frame.format.name.replace("yuvj", "yuv")


def _colour_tags(frame: av.VideoFrame) -> dict[str, int]:
    tags = {name: int(getattr(frame, name)) for name in ("color_primaries", "color_trc")}
    if is_yuv(frame.format):
        tags["colorspace"] = int(frame.colorspace)
    return {name: value for name, value in tags.items() if value not in _NO_YUV_TAGS}


def _planes(frame: av.VideoFrame) -> list[Samples]:
    """Writable HxWxC views, for a working format."""
    channels = _PACKED.get(frame.format.name, 1)
    kind, planes = np.dtype("<u2" if depth(frame.format) > 8 else "u1"), []
    for plane in frame.planes:
        rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
        row_bytes = plane.width * channels * kind.itemsize
        planes.append(rows[:, :row_bytes].view(kind).reshape(plane.height, plane.width, channels))
    return planes
