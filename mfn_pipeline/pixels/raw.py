"""The encodings of `sensor_msgs/Image`, mapped onto NumPy strides."""

import re
from typing import Protocol

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError
from mfn_pipeline.pixels.picture import Picture, bayer, check_size, interleaved, yuv

_ALIASES = {
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
    "16uc3": "bgr16",
    "16uc4": "bgra16",
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
}
_SAMPLED = re.compile(r"(mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)")
_PACKED = ("uyvy", "yuyv")
_SEMI_PLANAR = ("nv12", "nv21", "nv24")
_HARMLESS_PADDING = 64
"""Bytes to a row. Wider padding can be the rest of a larger frame that this one was cut from."""


class Layout(Protocol):
    """The fields that rclpy's and rosbags' Image messages share."""

    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int


def require_camera_encoding(encoding: str) -> str:
    """Return the encoding's plainest name."""
    name = _ALIASES.get(encoding.lower(), encoding.lower())
    if not _SAMPLED.fullmatch(name) and name not in _PACKED + _SEMI_PLANAR:
        raise FrameError(f"{encoding[:40]!r} is not a camera encoding that can be cleaned")
    return name


def view(layout: Layout, data: Bytes) -> Picture:
    """A picture whose planes are views of `data`, a flat and writable array."""
    name, width = require_camera_encoding(layout.encoding), layout.width
    check_size(width, layout.height)
    if name in _SEMI_PLANAR:
        return _semi_planar(name, layout, data)
    if name in _PACKED:
        rows = _rows(layout, data, layout.height, 2 * width)
        luma, u, v = rows[:, name.index("y") :: 2], *(rows[:, name.index(c) :: 4] for c in "uv")
        return yuv((luma, u, v), (1, 2))
    order, size = (name[:-1], 1) if name.endswith("8") else (name[:-2], 2)
    channels = len(order) if order[:3] in ("rgb", "bgr") else 1
    rows = _rows(layout, data, layout.height, width * channels * size)
    kind = np.dtype(f"{'>' if layout.is_bigendian else '<'}u{size}")
    samples = np.ndarray(
        (len(rows), width, channels), kind, data, 0, (layout.step, channels * size, size)
    )
    return (
        bayer(samples[..., 0], order[-4:])
        if order.startswith("bayer")
        else interleaved(samples, order)
    )


def _semi_planar(name: str, layout: Layout, data: Bytes) -> Picture:
    height, width, step = layout.height, layout.width, layout.step
    if name == "nv24":
        luma = _rows(layout, data[: height * step], height, width)
        chroma = _rows(layout, data[height * step :], height, 2 * width, 2 * step)
    else:
        used = min(width + width % 2, max(step, width))
        rows = _rows(layout, data, height + (height + 1) // 2, used)
        luma, chroma = rows[:height, :width], rows[height:]
    first, second = chroma[:, ::2], chroma[:, 1::2]
    u, v = (second, first) if name == "nv21" else (first, second)
    return yuv((luma, u, v), (1, 1) if name == "nv24" else (2, 2))


def _rows(layout: Layout, data: Bytes, count: int, used: int, step: int | None = None) -> Bytes:
    step = step or layout.step
    if step < used or len(data) != count * step:
        raise FrameError(
            f"{len(data)} bytes do not make a {layout.width}x{layout.height} "
            f"{layout.encoding} image with step {layout.step}"
        )
    rows = data.reshape(count, step)
    padding = rows[:, used:]
    if padding.shape[1] > _HARMLESS_PADDING and padding.min() != padding.max():
        padding[:] = 0
    return rows[:, :used]
