"""`python -m mfn_node --ros-args ...`"""

import signal
import sys
import threading

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from mfn_node.node import MfnNode
from mfn_pipeline.engines.watchdog import exit_on_hang
from mfn_pipeline.errors import FAILED, MfnError


def main() -> None:
    exit_on_hang()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    try:
        # Our own handlers, so that the context outlives the worker's last publication.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = MfnNode()
    except (MfnError, RuntimeError) as error:  # The second is rcl's, for a bad parameter file.
        print("error:", *str(error).split(), file=sys.stderr)
        sys.exit(FAILED)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        if not node.start():
            sys.exit(FAILED)
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.2)
    finally:
        node.release()
        node.destroy_node()
        rclpy.shutdown()


if __name__ == "__main__":
    main()
