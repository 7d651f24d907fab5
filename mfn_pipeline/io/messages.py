"""Reading Image and CompressedImage messages, whether they come from rclpy or from a bag."""

import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings import compressed, raw
from mfn_pipeline.io.encodings.picture import Picture

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"

_DEPTH_FORMATS = ("compresseddepth", "16uc1", "32fc1")
_MOSAIC = re.compile(r"bayer_?(rggb|bggr|gbrg|grbg)")


def require_cleanable(message: Any) -> None:
    """Raise unless the message's encoding or payload is of a kind that can be cleaned."""
    if hasattr(message, "encoding"):
        raw.require_camera_encoding(message.encoding)
    elif any(word in message.format.lower() for word in _DEPTH_FORMATS):
        raise FrameError("the data is a depth image")
    else:
        compressed.read_header(bytes(message.data))


def open_message(message: Any) -> tuple[Picture, Callable[[], Bytes]]:
    """A picture of a copy of the data, and what gives the new `data` field once it is painted."""
    require_cleanable(message)
    if hasattr(message, "encoding"):
        data = np.frombuffer(message.data, np.uint8).copy()
        return raw.view(message, data), lambda: data
    # Only the format string says that a payload of one channel is a mosaic.
    mosaic = _MOSAIC.search(message.format.lower())
    still = compressed.decode(bytes(message.data), mosaic=mosaic[1] if mosaic else None)
    return still.picture, lambda: np.frombuffer(still.encode(), np.uint8)


def time_of(message: Any, arrival: float) -> float:
    """In seconds: the header's stamp, or the time of arrival where the camera sets none."""
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9) or arrival


def provenance_fields(provenance: Bytes) -> dict[str, Any]:
    """The fields of its Image message, but for `header` and `data`."""
    height, width = provenance.shape
    return {"height": height, "width": width, "encoding": "mono8", "is_bigendian": 0, "step": width}


def base_topic(topic: str) -> str:
    return topic.removesuffix("/compressed")


def provenance_topic(topic: str, cameras: Collection[str]) -> str:
    """`<base>/provenance`, unless the base topic is a camera too and so has that name."""
    return f"{topic if base_topic(topic) in cameras else base_topic(topic)}/provenance"
