"""What the node's tests share."""

import sys
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image

from mfn_node.local import image_message
from mfn_node.node import MfnNode


@contextmanager
def created(*ros_arguments, **values):
    """The real node in this process, as if it had been started with these arguments."""
    arguments = ["--ros-args", *map(str, ros_arguments)]
    overrides = [Parameter(name, value=value) for name, value in values.items()]
    with patch.object(sys, "argv", ["mfn_node", *arguments]):
        node = MfnNode(cli_args=arguments, parameter_overrides=overrides)
    try:
        yield node
    finally:
        node.release()
        node.destroy_node()


def pixels(message):
    return np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, -1)


def figures_of(status):
    return {pair.key: pair.value for pair in status.values}


class Feed:
    """A camera, and a subscriber to its cleaned frames."""

    def __init__(self, peer, topic, output):
        self._peer = peer
        self.camera = peer.create_publisher(Image, topic, 5)
        self.cleaned = peer.collect(Image, output)

    def send(self, frame, time):
        assert self._peer.wait(90, self.camera.get_subscription_count)
        self.camera.publish(image_message(frame, time))

    def clean(self, frame):
        """Frames are ten seconds apart, so none is recovered from another."""
        count = len(self.cleaned)
        self.send(frame, 10 * (count + 1))
        assert self._peer.wait(90, lambda: len(self.cleaned) > count)
        return pixels(self.cleaned[-1])
