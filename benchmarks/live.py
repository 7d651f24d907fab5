"""The real node under load, on loopback: delivery, fairness, accounting, latency and memory.

`--soak MINUTES` overloads four cameras for that long, and then goes through the lifecycle 50 times.
It exits with 1 if memory grows by over 5% after the warm-up, or if threads grow.
"""

import argparse
import statistics
import sys
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import cv2
import psutil
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from sensor_msgs.msg import Image

from mfn_node.local import Peer, child_node, image_message, private_peer
from mfn_pipeline.io.messages import time_of
from mfn_pipeline.samples import CLIP, read_frames

_PATIENCE_S = 900
"""Long enough for a first TensorRT build."""
_MOST_GROWTH = 0.05


class Usage(NamedTuple):
    megabytes: float
    threads: int


class Rig:
    """Cameras that play the bundled clip to the node, and count what comes back."""

    def __init__(
        self, peer: Peer, pid: int, topics: list[str], height: int, best_effort: bool
    ) -> None:
        self._peer, self._topics, self._node = peer, topics, psutil.Process(pid)
        size = height * 16 // 9, height
        self._messages = [image_message(cv2.resize(frame, size), 0) for frame in read_frames(CLIP)]
        policy = ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE
        qos = QoSProfile(depth=5, reliability=policy)
        self._cameras = [peer.create_publisher(Image, topic, qos) for topic in topics]
        self._delivered: Counter[str] = Counter()
        self._stamps: set[float] = set()
        for topic in topics:
            peer.create_subscription(Image, f"/clean{topic}", partial(self._count, topic), 20)

    def play(self, rate: float, seconds: float) -> list[Usage]:
        """Print each camera's accounts, and return the node's usage after each frame."""
        reports = self._peer.collect(DiagnosticArray, "/diagnostics")
        self._wait_for_subscriptions(1)
        self._peer.wait(1)
        started, usage = time.monotonic(), list[Usage]()
        # By the clock too, since the sender may not hold the rate.
        while len(usage) < rate * seconds and time.monotonic() - started < seconds + 1:
            self._send(rate)
            self._peer.wait(max(started + (len(usage) + 1) / rate - time.monotonic(), 1e-3))
            usage.append(self._usage())
        held = len(usage) / (time.monotonic() - started)
        print(f"sent {len(usage)} frames from each camera at {held:.1f} Hz")
        self._peer.wait(3)
        for status in reports[-1].status:
            topic = status.hardware_id
            figures = " ".join(f"{v.key}={v.value}" for v in status.values if "_hz" not in v.key)
            print(f"{topic}: delivered={self._delivered[topic]} {figures}")
        return usage

    def cycle(self, rate: float) -> Usage:
        """One round of the lifecycle, from active to active, with two frames from each camera."""
        self._change("deactivate", "cleanup")
        self._wait_for_subscriptions(0)
        self._change("configure", "activate")
        self._wait_for_subscriptions(1)
        wanted = {topic: self._delivered[topic] + 2 for topic in self._topics}
        for _ in range(_PATIENCE_S):
            self._send(rate)
            if self._peer.wait(1, lambda: all(self._delivered[t] >= wanted[t] for t in wanted)):
                return self._usage()
        sys.exit("the node returns no frames")

    def _change(self, *transitions: str) -> None:
        for label in transitions:
            if not self._peer.change_state(label=label):
                sys.exit(f"the node failed to {label}")

    def _wait_for_subscriptions(self, count: int) -> None:
        def is_settled() -> bool:
            if self._node.status() == psutil.STATUS_ZOMBIE:
                sys.exit("the node has ended")
            return all(camera.get_subscription_count() == count for camera in self._cameras)

        if not self._peer.wait(_PATIENCE_S, is_settled):
            sys.exit(f"the node does not come to {count} subscriptions for each camera")

    def _send(self, rate: float) -> None:
        number = len(self._stamps)
        message = self._messages[number % len(self._messages)]
        message.header.stamp = Time(seconds=1 + number / rate).to_msg()
        self._stamps.add(time_of(message, 0))
        for camera in self._cameras:
            camera.publish(message)

    def _count(self, topic: str, message: Image) -> None:
        is_ours = message.header.frame_id == "camera" and time_of(message, 0) in self._stamps
        self._delivered[topic] += is_ours

    def _usage(self) -> Usage:
        """With the cameras' own processes. A shared library counts once in each."""
        family = [self._node, *self._node.children()]
        megabytes = sum(process.memory_info().rss for process in family) / 1e6
        return Usage(megabytes, sum(process.num_threads() for process in family))


def is_flat(title: str, usage: Sequence[Usage]) -> bool:
    """Print the usage, and judge its last fifth: threads by the first, and memory by the second."""
    count = min(len(usage), 10)
    parts = [usage[len(usage) * i // count : len(usage) * (i + 1) // count] for i in range(count)]
    print(f"{title}, in {count} parts")
    print("  peak memory, MB:", *(round(max(u.megabytes for u in part)) for part in parts))
    print("  most threads:", *(max(u.threads for u in part) for part in parts))
    fifth = max(len(usage) // 5, 1)
    early, late = usage[fifth : 2 * fifth] or usage, usage[-fifth:]
    before, after = (statistics.median(u.megabytes for u in part) for part in (early, late))
    more = max(u.threads for u in late) - max(u.threads for u in usage[:fifth])
    print(f"  median memory after the warm-up {after / before - 1:+.1%}, threads {more:+d}")
    return after / before - 1 <= _MOST_GROWTH and more <= 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, help="1, or 4 in a soak")
    parser.add_argument("--rate", type=float, default=10, help="of each camera, in Hz")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=float, default=30)
    length.add_argument("--soak", type=float, metavar="MINUTES")
    parser.add_argument("--rounds", type=int, help="of the lifecycle: 0, or 50 in a soak")
    parser.add_argument("--height", type=int, default=1080)
    parser.add_argument("--best-effort", action="store_true")
    parser.add_argument("parameters", nargs="*", help="of the node, like aura:=off")
    args = parser.parse_args()
    cameras, rounds, seconds = (4, 50, 60 * args.soak) if args.soak else (1, 0, args.seconds)
    rounds = rounds if args.rounds is None else args.rounds
    topics = [f"/camera{index}/image_raw" for index in range(args.cameras or cameras)]

    with (
        private_peer() as peer,
        child_node(f"cameras:=[{','.join(topics)}]", *args.parameters) as node,
    ):
        rig = Rig(peer, node.pid, topics, args.height, args.best_effort)
        flat = is_flat("under load", rig.play(args.rate, seconds))
        if rounds:
            usage = [rig.cycle(args.rate) for _ in range(rounds)]
            flat &= is_flat(f"{rounds} lifecycle rounds", usage)
    if args.soak and not flat:
        sys.exit("memory or threads grew")


if __name__ == "__main__":
    main()
