"""Cleaning Image and CompressedImage messages, whether they come from rclpy or from a bag."""

from collections.abc import Collection
from typing import Any

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera import Camera
from mfn_pipeline.errors import FrameError
from mfn_pipeline.pipeline import Pipeline
from mfn_pipeline.pixels import compressed, raw

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"

_DEPTH_FORMATS = ("compresseddepth", "16uc1", "32fc1")


def require_cleanable(message: Any) -> None:
    """Raise unless the message's encoding or payload is of a kind that can be cleaned."""
    if hasattr(message, "encoding"):
        raw.require_camera_encoding(message.encoding)
    elif any(word in message.format.lower() for word in _DEPTH_FORMATS):
        raise FrameError("the data is a depth image")
    else:
        compressed.read_header(bytes(message.data))


def clean_message(pipeline: Pipeline, camera: Camera, message: Any) -> tuple[Bytes, Bytes]:
    """Return the cleaned `data` field and the provenance. The message is left as it is."""
    require_cleanable(message)
    if hasattr(message, "encoding"):
        data = np.frombuffer(message.data, np.uint8).copy()
        return data, pipeline.clean_picture(raw.view(message, data), camera)
    still = compressed.decode(bytes(message.data))
    provenance = pipeline.clean_picture(still.picture, camera)
    return np.frombuffer(still.encode(), np.uint8), provenance


def provenance_fields(provenance: Bytes) -> dict[str, Any]:
    """The fields of its Image message, but for `header` and `data`."""
    height, width = provenance.shape
    return {"height": height, "width": width, "encoding": "mono8", "is_bigendian": 0, "step": width}


def base_topic(topic: str) -> str:
    return topic.removesuffix("/compressed")


def provenance_topic(topic: str, cameras: Collection[str]) -> str:
    """`<base>/provenance`, unless the base topic is a camera too and so has that name."""
    return f"{topic if base_topic(topic) in cameras else base_topic(topic)}/provenance"
