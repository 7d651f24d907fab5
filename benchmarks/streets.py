"""Footage at a chosen size, in each form that users give it."""

from pathlib import Path

import av
import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.io.messages import COMPRESSED_IMAGE, IMAGE
from mfn_pipeline.samples import read_frames

FPS = 25


def load(source: Path, height: int, count: int) -> list[Bytes]:
    """A video or a folder of images, at 16:9, played to and fro until there are `count` frames."""
    if source.is_dir():
        frames = [np.asarray(cv2.imread(str(p))) for p in sorted(source.iterdir())[:count]]
    else:
        frames = read_frames(source)[:count]
    frames = [cv2.resize(frame, (2 * round(height * 8 / 9), height)) for frame in frames]
    loop = frames + frames[-2:0:-1]
    return [loop[index % len(loop)] for index in range(count)]


def write(kind: str, frames: list[Bytes], folder: Path) -> Path:
    """`kind` is video, folder, raw bag or JPEG bag."""
    path = folder / f"{len(frames)}{'.mp4' if kind == 'video' else ''}"
    if kind == "video":
        _video(frames, path)
    elif kind == "folder":
        path.mkdir()
        for index, frame in enumerate(frames):
            cv2.imwrite(str(path / f"{index}.jpg"), frame)
    else:
        _bag(frames, path, IMAGE if kind == "raw bag" else COMPRESSED_IMAGE)
    return path


def _video(frames: list[Bytes], path: Path) -> None:
    with av.open(str(path), "w") as writer:
        stream = writer.add_stream("libx264", FPS, {"crf": "18", "preset": "superfast"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            writer.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        writer.mux(stream.encode(None))


def _bag(frames: list[Bytes], path: Path, kind: str) -> None:
    store = get_typestore(Stores.ROS2_JAZZY)
    stamp = store.types["builtin_interfaces/msg/Time"](0, 0)
    header = store.types["std_msgs/msg/Header"](stamp, "camera")
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connection = writer.add_connection("/camera", kind, typestore=store)
        for index, frame in enumerate(frames):
            raw = *frame.shape[:2], "bgr8", 0, frame[0].nbytes, np.ravel(frame)
            fields = raw if kind == IMAGE else ("jpeg", cv2.imencode(".jpg", frame)[1].ravel())
            data = store.serialize_cdr(store.types[kind](header, *fields), kind)
            writer.write(connection, index * 10**9 // FPS, data)
