"""The report's pictures: small, with everything that the detector saw blacked out."""

import base64
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.audit.findings import Finding
from mfn_pipeline.io.encodings.picture import Picture
from mfn_pipeline.io.job import RecordedFrame
from mfn_pipeline.io.video.reader import MirroredFrame
from mfn_pipeline.tiles import boxes_of, shrink, turned

_LONG_SIDE = 480
_OUTLINE = (40, 40, 255)


def as_shown(
    frame: RecordedFrame[Any], picture: Picture, rotation: int
) -> Callable[[Bytes], Bytes]:
    """What sets this frame's pixels, or a mask of them, as a player and `rotation` would."""

    def move(stored: Bytes) -> Bytes:
        image = turned(stored, picture.rotation)
        return turned(cv2.flip(image, 1) if isinstance(frame, MirroredFrame) else image, rotation)

    return move


def reduced(frame: Bytes) -> Bytes:
    scale = min(_LONG_SIDE / max(frame.shape[:2]), 1)
    return shrink(frame, (round(frame.shape[1] * scale), round(len(frame) * scale)))


def redacted(frame: Bytes, labels: Bytes, findings: list[Finding]) -> Bytes:
    picture = reduced(frame)
    seen = cv2.resize(cv2.dilate(labels, np.ones((3, 3))), picture.shape[1::-1], interpolation=0)
    for box in boxes_of(seen):
        picture[box.grown(3 + box.height // 8, picture.shape).slices] = 0
    for finding in findings:
        outline = [round(value * len(picture) / len(frame)) for value in finding.box]
        cv2.rectangle(picture, outline, _OUTLINE, 2)
    return picture


def data_url(picture: Bytes) -> str:
    return (
        "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", picture)[1].data).decode()
    )
