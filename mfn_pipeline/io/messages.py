"""Reading a camera's messages, whether they come from rclpy or from a bag."""

import re
from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from mfn_pipeline.arrays import Bgr, Bytes
from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings import compressed, raw
from mfn_pipeline.io.encodings.picture import Picture, interleaved
from mfn_pipeline.io.packets import annex_b

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"

_STAMPED = "builtin_interfaces/Time timestamp\nstring frame_id\n"
DEFINITIONS = {
    "foxglove_msgs/msg/RawImage": (
        f"{_STAMPED}uint32 width\nuint32 height\nstring encoding\nuint32 step\nuint8[] data\n"
    ),
    "foxglove_msgs/msg/CompressedImage": f"{_STAMPED}uint8[] data\nstring format\n",
    COMPRESSED_VIDEO: f"{_STAMPED}uint8[] data\nstring format\n",
    FFMPEG_PACKET: (
        "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\n"
        "uint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data\n"
    ),
}
"""The camera types that do not come with ROS. Humble's sqlite3 bags hold no definitions."""
CAMERA_TYPES = (IMAGE, COMPRESSED_IMAGE, *DEFINITIONS)
TRANSPORTS = {"compressed": COMPRESSED_IMAGE, "ffmpeg": FFMPEG_PACKET, "foxglove": COMPRESSED_VIDEO}
"""The suffixes that image_transport's plugins add to a topic, and their types."""

_DEPTH_FORMATS = ("compresseddepth", "16uc1", "32fc1")
_MOSAIC = re.compile(r"bayer_?(rggb|bggr|gbrg|grbg)")
_VIDEO_FORMAT = re.compile(r"[hx]\.?26[45]|hevc|vp[89]|av1")


def require_cleanable(message: Any) -> None:
    """Raise unless the message can be cleaned with no other: a still, or a video's keyframe."""
    if is_video(message):
        if not annex_b.parse(bytes(message.data), video_codec(message)).is_keyframe:
            raise FrameError("the video has no keyframe")
    elif hasattr(message, "step"):
        raw.require_camera_encoding(message.encoding)
    elif any(word in message.format.lower() for word in _DEPTH_FORMATS):
        raise FrameError("the data is a depth image")
    else:
        try:
            compressed.read_header(bytes(message.data))
        except FrameError as error:
            if not _VIDEO_FORMAT.search(message.format.lower()):
                raise
            name = message.format[:40]
            raise FrameError(f"the {name!r} data is not H.264 or H.265 in Annex B") from error


def open_message(message: Any, in_place: bool = False) -> tuple[Picture, Callable[[], Bytes]]:
    """A picture of a copy of the data, and what gives the new `data` field once it is painted.

    With `in_place`, raw data that can be written is not copied, and the message can be opened only
    once. This is for stills; `TopicCodec` opens video too.
    """
    if is_video(message):
        raise FrameError("a video packet cannot be read apart from its stream")
    require_cleanable(message)
    if hasattr(message, "step"):
        given = np.frombuffer(message.data, np.uint8)
        data = given if in_place and given.flags.writeable else given.copy()
        sizes = {name: getattr(message, name) for name in ("height", "width", "encoding", "step")}
        # Foxglove's RawImage is always little-endian.
        layout = SimpleNamespace(**sizes, is_bigendian=getattr(message, "is_bigendian", 0))
        picture = raw.view(layout, data)
        if data is given and layout.encoding == "rgb8" and len(data) == picture.bgr.size:
            return _in_one_buffer(picture.bgr, data)
        return picture, lambda: data
    # Only the format string says that a payload of one channel is a mosaic.
    mosaic = _MOSAIC.search(message.format.lower())
    still = compressed.decode(bytes(message.data), mosaic=mosaic[1] if mosaic else None)
    return still.picture, lambda: np.frombuffer(still.encode(), np.uint8)


def _in_one_buffer(bgr: Bgr, data: Bytes) -> tuple[Picture, Callable[[], Bytes]]:
    """Let RGB data hold its own BGR picture, which halves the memory of a frame that waits."""
    pixels = data.reshape(bgr.shape)
    pixels[:] = bgr
    return interleaved(pixels, "bgr"), lambda: cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB).reshape(-1)


def is_video(message: Any) -> bool:
    """By the payload, since some drivers put H.264 into a `CompressedImage`."""
    if hasattr(message, "format"):
        return annex_b.is_annex_b(bytes(message.data[:4]))
    return hasattr(message, "pts")


def video_codec(message: Any) -> annex_b.Codec:
    """An `FFMPEGPacket` names its codec, or in older releases its encoder, such as `h264_nvenc`."""
    label = message.format if hasattr(message, "format") else message.encoding
    if any(word in label.lower() for word in _DEPTH_FORMATS):
        raise FrameError("the data is a depth image")
    if re.search("264|avc", label.lower()):
        return "h264"
    if re.search("265|hevc", label.lower()):
        return "hevc"
    raise FrameError(f"the video format {label[:40]!r} is not H.264 or H.265")


def single_channel(message: Any) -> str | None:
    """`mono` or a Bayer pattern, if an `FFMPEGPacket` has that in its luma and nothing in chroma.

    The third part of its `encoding` is what the encoder was given.
    """
    given = "".join(getattr(message, "encoding", "").lower().split(";")[2:3])
    mosaic = _MOSAIC.match(given)
    return mosaic[1] if mosaic else "mono" if given in ("mono8", "8uc1") else None


def header_fields(message: Any) -> dict[str, Any]:
    """`stamp` and `frame_id`. Foxglove's types have them, but no header."""
    if hasattr(message, "header"):
        return {"stamp": message.header.stamp, "frame_id": message.header.frame_id}
    return {"stamp": message.timestamp, "frame_id": message.frame_id}


def time_of(message: Any, arrival: float) -> float:
    """In seconds: the message's stamp, or the time of arrival where the camera sets none."""
    stamp = header_fields(message)["stamp"]
    return float(stamp.sec + stamp.nanosec / 1e9) or arrival


def provenance_fields(provenance: Bytes) -> dict[str, Any]:
    """The fields of its Image message, but for `header` and `data`."""
    height, width = provenance.shape
    return {"height": height, "width": width, "encoding": "mono8", "is_bigendian": 0, "step": width}


def base_topic(topic: str) -> str:
    base, slash, suffix = topic.rpartition("/")
    return base if slash and suffix in TRANSPORTS else topic


def provenance_topic(topic: str, cameras: Collection[str]) -> str:
    """`<base>/provenance`, unless another camera has the same base topic."""
    base = base_topic(topic)
    is_shared = any(other != topic and base_topic(other) == base for other in cameras)
    return f"{topic if is_shared else base}/provenance"
