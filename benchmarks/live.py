"""The real node under load, on loopback: delivery, fairness, accounting, latency and memory."""

import argparse
import time
from collections import Counter
from functools import partial

import cv2
import psutil
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from sensor_msgs.msg import Image

from mfn_node.local import child_node, image_message, private_peer
from mfn_pipeline.io.messages import time_of
from mfn_pipeline.samples import CLIP, read_frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=1)
    parser.add_argument("--rate", type=float, default=10, help="of each camera, in Hz")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--height", type=int, default=1080)
    parser.add_argument("--best-effort", action="store_true")
    parser.add_argument("parameters", nargs="*", help="of the node, like aura:=off")
    args = parser.parse_args()

    size = args.height * 16 // 9, args.height
    messages = [image_message(cv2.resize(frame, size), 0) for frame in read_frames(CLIP)]
    topics = [f"/camera{index}/image_raw" for index in range(args.cameras)]
    policy = ReliabilityPolicy.BEST_EFFORT if args.best_effort else ReliabilityPolicy.RELIABLE
    delivered: Counter[str] = Counter()
    stamps: set[float] = set()
    rounds, memory = round(args.rate * args.seconds), []

    def count(topic: str, message: Image) -> None:
        delivered[topic] += message.header.frame_id == "camera" and time_of(message, 0) in stamps

    with (
        private_peer() as peer,
        child_node(f"cameras:=[{','.join(topics)}]", *args.parameters) as node,
    ):
        cameras = [
            peer.create_publisher(Image, t, QoSProfile(depth=5, reliability=policy)) for t in topics
        ]
        for topic in topics:
            peer.create_subscription(Image, f"/clean{topic}", partial(count, topic), 20)
        reports = peer.collect(DiagnosticArray, "/diagnostics")
        peer.wait(900, lambda: node.poll() or all(c.get_subscription_count() for c in cameras))
        peer.wait(1)
        process, started = psutil.Process(node.pid), time.monotonic()
        for number in range(rounds):
            message = messages[number % len(messages)]
            message.header.stamp = Time(seconds=1 + number / args.rate).to_msg()
            stamps.add(time_of(message, 0))
            for camera in cameras:
                camera.publish(message)
            peer.wait(max(started + (number + 1) / args.rate - time.monotonic(), 1e-3))
            memory.append(process.memory_info().rss / 1e6)
            if time.monotonic() - started > args.seconds + 1:  # The sender cannot hold the rate.
                break
        rounds = len(memory)
        rate = rounds / (time.monotonic() - started)
        print(f"sent {rounds} frames from each camera at {rate:.1f} Hz")
        peer.wait(3)
    for status in reports[-1].status:
        figures = " ".join(f"{v.key}={v.value}" for v in status.values if "_hz" not in v.key)
        print(f"{status.hardware_id}: delivered={delivered[status.hardware_id]} {figures}")
    tenths = [memory[rounds * i // 10 : rounds * (i + 1) // 10] for i in range(10)]
    print("peak memory in each tenth of the run, MB:", *(round(max(part)) for part in tenths))


if __name__ == "__main__":
    main()
