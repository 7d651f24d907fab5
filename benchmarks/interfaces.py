"""One timing of one of our interfaces. Start-up is never part of a rate."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import psutil

import streets
from mfn_pipeline.api import Cleaner
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.cleaned import STAGES

Figures = dict[str, float]
WARM_UP = 4


def frame_by_frame(work: Callable[[int], object], count: int, warm_up: int = WARM_UP) -> Figures:
    stamps = [time.perf_counter()]
    for index in range(count):
        work(index)
        stamps.append(time.perf_counter())
    spans = np.diff(stamps)[warm_up:]
    p50, p99 = 1000 * np.percentile(spans, (50, 99))
    return {"frames/s": 1 / spans.mean(), "p50 ms": p50, "p99 ms": p99}


def python_live(frames: list[Bytes], folder: Path) -> Figures:
    """With each stage's milliseconds."""
    cleaner, spent = Cleaner(), []

    def work(index: int) -> None:
        spent.append(cleaner.clean(frames[index], index / streets.FPS).seconds)

    figures = frame_by_frame(work, len(frames))
    return figures | {name: 1000 * np.mean([s[name] for s in spent[WARM_UP:]]) for name in STAGES}


def python_offline(frames: list[Bytes], folder: Path) -> Figures:
    cleaner, started = Cleaner(), time.perf_counter()
    count = sum(1 for _ in cleaner.clean_all(frames, streets.FPS))
    return {"frames/s": count / (time.perf_counter() - started)}


def run(command: Sequence[str | Path]) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output. The kernel's own count would include this process."""
    started, peak = time.perf_counter(), 0.0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            peak = max(peak, peak_memory(child.pid))
            time.sleep(0.02)
        seconds, output = time.perf_counter() - started, child.stdout.read().decode()
    if child.returncode:
        raise SystemExit(f"{command} failed")
    return seconds, peak, output


def peak_memory(process: int) -> float:
    found = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[0]) * 1024 / 1e6 if found else 0.0


def command_line(kind: str, frames: list[Bytes], folder: Path, tool: str = "mfn") -> Figures:
    """Start-up is a whole run on one frame, and is taken off the run on all of them."""
    results = []
    for source in (streets.write(kind, part, folder) for part in (frames[:1], frames)):
        output = source.with_name(f"clean-{source.name}")
        rate = ["--fps", str(streets.FPS)] if kind == "folder" else []
        rest = ["clean", source, output, *rate] if tool == "mfn" else [source, "-o", output]
        results.append(run([str(shutil.which(tool)), *rest]))  # type: ignore[list-item]
    (start_up, _, _), (seconds, peak, _) = results
    return {"frames/s": (len(frames) - 1) / (seconds - start_up), "MB": peak, "start s": start_up}


def node(frames: list[Bytes], folder: Path) -> Figures:
    """The rate with a frame always waiting; then the latency with none, from publish to receipt."""
    from rclpy.time import Time
    from sensor_msgs.msg import Image

    from mfn_node.local import child_node, image_message, private_peer

    received: list[float] = []
    with private_peer() as peer:
        peer.create_subscription(
            Image, "/clean/cam", lambda _: received.append(time.perf_counter()), 5, raw=True
        )
        camera, started = peer.create_publisher(Image, "/cam", 5), time.perf_counter()
        with child_node("cameras:=[/cam]", "max_age:=60") as child:
            peer.wait(
                60, lambda: camera.get_subscription_count() and peer.count_publishers("/clean/cam")
            )

            def send(number: int, ahead: int) -> None:
                message = image_message(frames[number % len(frames)], 0)
                message.header.stamp = Time(seconds=1 + number / streets.FPS).to_msg()
                camera.publish(message)
                peer.wait(30, lambda: len(received) > number - ahead)

            figures = frame_by_frame(lambda number: send(number, 0), len(frames))
            rate = frame_by_frame(lambda number: send(len(frames) + number, 1), len(frames))
            own = {"MB": peak_memory(child.pid), "start s": received[0] - started}
            return figures | {"frames/s": rate["frames/s"]} | own
