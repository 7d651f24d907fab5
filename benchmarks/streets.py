"""Footage at a chosen size, in each form that users give it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.io.bags import wire
from mfn_pipeline.io.messages import COMPRESSED_IMAGE, COMPRESSED_VIDEO, IMAGE
from mfn_pipeline.samples import read_frames

FPS = 25
BAGS = {
    "raw bag": IMAGE,
    "JPEG bag": COMPRESSED_IMAGE,
    "H.264 bag": COMPRESSED_VIDEO,
    "H.265 bag": COMPRESSED_VIDEO,
}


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
    """`kind` is video, folder, or one of `BAGS`."""
    path = folder / f"{len(frames)}{'.mp4' if kind == 'video' else ''}"
    if kind == "video":
        _video(frames, path)
    elif kind == "folder":
        path.mkdir()
        for index, frame in enumerate(frames):
            cv2.imwrite(str(path / f"{index}.jpg"), frame)
    else:
        _bag(frames, path, kind)
    return path


def _video(frames: list[Bytes], path: Path) -> None:
    with av.open(str(path), "w") as writer:
        stream = writer.add_stream("libx264", FPS, {"crf": "18", "preset": "superfast"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            writer.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        writer.mux(stream.encode(None))


def _bag(frames: list[Bytes], path: Path, kind: str) -> None:
    store, name = wire.types("cdr"), BAGS[kind]
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connection = writer.add_connection("/camera", name, typestore=store)
        for index, fields in enumerate(_messages(frames, kind)):
            data = store.serialize_cdr(store.types[name](*fields), name)
            writer.write(connection, index * 10**9 // FPS, data)


def _messages(frames: list[Bytes], kind: str) -> Iterator[tuple[Any, ...]]:
    types = wire.types("cdr").types
    stamp = types["builtin_interfaces/msg/Time"](0, 0)
    header = types["std_msgs/msg/Header"](stamp, "camera")
    if kind == "raw bag":
        yield from ((header, *f.shape[:2], "bgr8", 0, f[0].nbytes, np.ravel(f)) for f in frames)
    elif kind == "JPEG bag":
        yield from ((header, "jpeg", cv2.imencode(".jpg", f)[1].ravel()) for f in frames)
    else:
        number = kind[2:5]
        encoder: Any = av.CodecContext.create(f"libx{number}", "w")
        encoder.options = {"crf": "18", "preset": "superfast", "tune": "zerolatency"}
        if number == "265":
            encoder.options["x265-params"] = "log-level=none"
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt, encoder.framerate, encoder.gop_size = "yuv420p", FPS, FPS
        for frame in frames:
            (packet,) = encoder.encode(av.VideoFrame.from_ndarray(frame, "bgr24"))
            yield stamp, "camera", np.frombuffer(bytes(packet), np.uint8), f"h{number}"
