"""The encodings of `sensor_msgs/Image`, mapped onto NumPy strides."""

import re
from typing import Protocol

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings import mislabel, semi_planar
from mfn_pipeline.io.encodings.picture import Picture, bayer, check_size, interleaved, yuv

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


class PixelLayout(Protocol):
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


def view(layout: PixelLayout, data: Bytes) -> Picture:
    """A picture whose planes are views of `data`, a flat and writable array.

    Padding is blanked. Where the bytes contradict the label, they are read as what they are if
    that is certain, and `FrameError` is raised if not.
    """
    name = require_camera_encoding(layout.encoding)
    check_size(layout.width, layout.height)
    mislabel.require_uncompressed(data, max(layout.step, 1))
    read = _semi_planar if name in _SEMI_PLANAR else _packed if name in _PACKED else _sampled
    picture, padding = read(name, layout, data)
    for part in padding:
        # Unless it is constant, it can be the rest of a frame that this one was cut from.
        if part.size and part.min() != part.max():
            part[:], picture.blanked = 0, True
    return picture


def _sampled(name: str, layout: PixelLayout, data: Bytes) -> tuple[Picture, list[Bytes]]:
    order, size = (name[:-1], 1) if name.endswith("8") else (name[:-2], 2)
    channels = len(order) if order[:3] in ("rgb", "bgr") else 1
    cell = 2 if order.startswith("bayer") else 1
    rows, padding = _rows(layout, data, layout.width * channels * size)
    if size == 2:
        words = rows.view(">u2" if layout.is_bigendian else "<u2")
        rows = mislabel.in_true_byte_order(words, channels * cell)
    others = [4] if channels == 3 else [3]
    if order == "mono":  # Bayer data is often sent as grey, so these need room in the row too.
        others += [other for other in (2, 4) if layout.step >= other * size * layout.width]
    mislabel.require_period(rows, channels * cell, others)
    if channels > 1:
        mislabel.require_interleaved(rows, channels)
    mislabel.require_row_length(rows, channels * cell, cell)
    if cell == 2:
        return bayer(rows, order[-4:]), padding
    return interleaved(rows.reshape(len(rows), layout.width, channels), order), padding


def _packed(name: str, layout: PixelLayout, data: Bytes) -> tuple[Picture, list[Bytes]]:
    rows, padding = _rows(layout, data, 2 * layout.width)
    mislabel.require_period(rows, 4, [3])
    mislabel.require_row_length(rows, 4)
    luma = mislabel.luma_offset(rows, name.index("y"))
    return yuv((rows[:, luma::2], rows[:, 1 - luma :: 4], rows[:, 3 - luma :: 4]), (1, 2)), padding


def _semi_planar(name: str, layout: PixelLayout, data: Bytes) -> tuple[Picture, list[Bytes]]:
    planes = semi_planar.split(data, layout.width, layout.height, layout.step, name != "nv24")
    if not planes:
        raise _wrong_length(layout, data)
    luma, chroma, padding = planes
    mislabel.require_period(luma, 1, [3, 4])
    mislabel.require_row_length(luma, 1)
    mislabel.require_interleaved(chroma, 2)
    first, second = chroma[:, ::2], chroma[:, 1::2]
    u, v = (second, first) if name == "nv21" else (first, second)
    return yuv((luma, u, v), (1, 1) if name == "nv24" else (2, 2)), padding


def _rows(layout: PixelLayout, data: Bytes, used: int) -> tuple[Bytes, list[Bytes]]:
    if layout.step < used or len(data) != layout.height * layout.step:
        raise _wrong_length(layout, data)
    rows = data.reshape(layout.height, layout.step)
    return rows[:, :used], [rows[:, used:]]


def _wrong_length(layout: PixelLayout, data: Bytes) -> FrameError:
    return FrameError(
        f"{len(data)} bytes do not make a {layout.width}x{layout.height} "
        f"{layout.encoding} image with step {layout.step}"
    )
