"""Time and peak memory of `mfn clean` on 720p bags, one ten times as long as the other."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from mfn_pipeline.messages import COMPRESSED_IMAGE, IMAGE
from mfn_pipeline.samples import CLIP, read_frames

LENGTHS = (40, 400)


def write(path: Path, storage: StoragePlugin, kind: str, length: int) -> None:
    store = get_typestore(Stores.ROS2_JAZZY)
    stamp = store.types["builtin_interfaces/msg/Time"](0, 0)
    header, messages = store.types["std_msgs/msg/Header"](stamp, "camera"), []
    for frame in (cv2.resize(frame, (1280, 720)) for frame in read_frames(CLIP)):
        raw = 720, 1280, "bgr8", 0, 3 * 1280, np.ravel(frame)
        fields = raw if kind == IMAGE else ("jpeg", cv2.imencode(".jpg", frame)[1].ravel())
        messages.append(store.serialize_cdr(store.types[kind](header, *fields), kind))
    with Writer(path, version=8, storage_plugin=storage) as writer:
        connection = writer.add_connection("/camera", kind, typestore=store)
        for index in range(length):
            writer.write(connection, index * 10**8, messages[index % len(messages)])


def measure(source: Path) -> str:
    command = ["mfn", "clean", str(source), str(source.with_name("out"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        rate = re.findall(r"[\d.]+ frames/s", child.stdout.read())[0]
        peak = os.wait4(child.pid, 0)[2].ru_maxrss / 1000
    return f"{rate}, {peak:.0f} MB"


def main() -> None:
    for storage, kind in (
        (StoragePlugin.MCAP, IMAGE),
        (StoragePlugin.SQLITE3, IMAGE),
        (StoragePlugin.MCAP, COMPRESSED_IMAGE),
    ):
        for length in LENGTHS:
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder, "in"), storage, kind, length)
                print(f"{storage.name} {kind} x{length}: {measure(Path(folder, 'in'))}")


if __name__ == "__main__":
    main()
