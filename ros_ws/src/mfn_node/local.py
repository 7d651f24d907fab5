"""Running the node as a child process on a private DDS graph, for the demo and for measurements."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rclpy
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from mfn_node.stream import as_field
from mfn_pipeline.arrays import Bytes

_PATIENCE_S = 120


class Peer(Node):  # type: ignore[misc]
    """The other side of the node's topics."""

    def __init__(self) -> None:
        super().__init__("mfn_peer")
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self._services_called: dict[str, Any] = {}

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

    def call(self, kind: Any, service: str, **request: Any) -> Any:
        """Wait for a service, and return its answer."""
        if service not in self._services_called:
            self._services_called[service] = self.create_client(kind, service)
        client = self._services_called[service]
        if client.wait_for_service(_PATIENCE_S):
            answer = client.call_async(kind.Request(**request))
            if self.wait(_PATIENCE_S, answer.done):
                return answer.result()
        raise TimeoutError(f"{service} does not answer")

    def change_state(self, node: str = "/mfn_node", **transition: Any) -> bool:
        """Ask for a lifecycle transition by its `label` or `id`, and say whether it succeeded."""
        answer = self.call(ChangeState, f"{node}/change_state", transition=Transition(**transition))
        return bool(answer.success)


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
def child_node(*parameters: str, remap: Sequence[str] = ()) -> Iterator["subprocess.Popen[bytes]"]:
    arguments = [word for parameter in parameters for word in ("-p", parameter)]
    arguments += [word for rule in remap for word in ("-r", rule)]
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
