"""`mfn demo --live`: a camera, the real node in another process, and a subscriber."""

import numpy as np
from sensor_msgs.msg import Image

from mfn_node.local import child_node, image_message, private_peer
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.messages import time_of

_TOPIC, _PERIOD_S = "/demo/image_raw", 0.1
_START_S = 900
"""Long enough for a first TensorRT build."""


def play(frames: list[Bytes]) -> dict[int, Bytes]:
    """Return the cleaned frames that came back, by their index."""
    with private_peer() as peer, child_node(f"cameras:=[{_TOPIC}]") as node:
        camera, cleaned = (
            peer.create_publisher(Image, _TOPIC, 5),
            peer.collect(Image, f"/clean{_TOPIC}"),
        )
        peer.wait(_START_S, lambda: camera.get_subscription_count() or node.poll() is not None)
        peer.wait(0.5)
        for index, frame in enumerate(frames):
            camera.publish(image_message(frame, 1 + index * _PERIOD_S))
            peer.wait(_PERIOD_S)
        peer.wait(3, lambda: len(cleaned) == len(frames))
    if not cleaned:
        raise MfnError("the node returned no frame; its log above says why")
    times = (time_of(message, 0) for message in cleaned)
    images = (np.frombuffer(m.data, np.uint8).reshape(frames[0].shape) for m in cleaned)
    return {round((t - 1) / _PERIOD_S): image for t, image in zip(times, images, strict=True)}
