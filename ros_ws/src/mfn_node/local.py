"""Running the node as a child process on a private DDS graph, for the demo and for measurements."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from mfn_node.stream import as_field
from mfn_pipeline.arrays import Bytes


class Peer(Node):  # type: ignore[misc]
    """The other side of the node's topics."""

    def __init__(self) -> None:
        super().__init__("mfn_peer")
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)

    def wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Handle messages until the condition holds, and say whether it came to that."""
        deadline = time.monotonic() + seconds
        while not until():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._spinner.spin_once(timeout_sec=min(left, 0.05))
        return True

    def collect(self, kind: Any, topic: str, qos: Any = 100) -> list[Any]:
        received: list[Any] = []
        self.create_subscription(kind, topic, received.append, qos)
        return received


@contextmanager
def private_peer() -> Iterator[Peer]:
    """Confine this process and its children to loopback, in a domain of their own."""
    profile = str(Path(__file__).with_name("loopback.xml"))
    for name in ("ROS_LOCALHOST_ONLY", "ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS"):
        os.environ.pop(name, None)
    os.environ.update(
        RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
        FASTRTPS_DEFAULT_PROFILES_FILE=profile,
        FASTDDS_DEFAULT_PROFILES_FILE=profile,
        ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT",
        ROS_DOMAIN_ID=str(60 + os.getpid() % 40),
    )
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    peer = Peer()
    try:
        yield peer
    finally:
        peer.destroy_node()
        rclpy.shutdown()


@contextmanager
def child_node(*parameters: str) -> Iterator["subprocess.Popen[bytes]"]:
    arguments = [word for parameter in parameters for word in ("-p", parameter)]
    with subprocess.Popen([sys.executable, "-m", "mfn_node", "--ros-args", *arguments]) as child:
        try:
            yield child
        finally:
            child.send_signal(signal.SIGINT)


def image_message(frame: Bytes, time: float) -> Image:
    """A `bgr8` message, stamped with `time` in seconds."""
    height, width = frame.shape[:2]
    message = Image(height=height, width=width, encoding="bgr8", step=3 * width)
    message.header = Header(stamp=Time(seconds=time).to_msg(), frame_id="camera")
    message.data = as_field(frame)
    return message
