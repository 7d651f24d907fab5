"""The pictures in folders, videos and bags, and the part of them that is held out."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera import turned
from mfn_pipeline.errors import FrameError, MfnError
from mfn_pipeline.media.find import find_recordings
from mfn_pipeline.media.read import frames_of
from mfn_pipeline.media.report import Report
from mfn_pipeline.media.stills import is_image
from mfn_pipeline.pixels.compressed import decode
from mfn_pipeline.tiles import shrink
from mfn_training.data.layouts import ANNOTATION_FOLDERS, Mask, mask_of

log = logging.getLogger(__name__)

_MOST_SIDE = 720
_HELD_OUT_PERIOD = 80
_LEAST_STEP_S = 0.15
"""Frames of a recording that are closer in time are near copies."""


@dataclass(frozen=True, eq=False)
class Picture:
    source: str
    name: str
    stored: Path | bytes
    """A recording's frames stay in memory, compressed: raw pixels are never written out."""
    mask: Mask | None = None
    held_out: bool = False

    def payload(self) -> bytes:
        return self.stored.read_bytes() if isinstance(self.stored, Path) else self.stored

    def read(self) -> Bytes:
        try:
            return _reduced(decode(self.payload(), set_upright=True).picture.bgr)
        except FrameError as error:
            raise MfnError(f"{self.name}: {error}") from error

    def classes(self, shape: tuple[int, ...]) -> Bytes:
        """Its mask, at the size that `read` gave."""
        assert self.mask
        classes = self.mask.read()
        if abs(classes.shape[1] * shape[0] / (len(classes) * shape[1]) - 1) > 0.02:
            raise MfnError(f"{self.mask.path} does not have the shape of its image")
        return cv2.resize(classes, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)


def _reduced(image: Bytes) -> Bytes:
    scale = min(_MOST_SIDE / min(image.shape[:2]), 1)
    return shrink(image, (round(image.shape[1] * scale), round(len(image) * scale)))


def scan(roots: Sequence[Path]) -> list[Picture]:
    """A tenth of each source is held out, in runs, since neighbours are near copies."""
    sources: defaultdict[str, list[Picture]] = defaultdict(list)
    for root in roots:
        if not root.exists():
            raise MfnError(f"{root} does not exist")
        if not (found := list(_pictures(root))):
            raise MfnError(f"{root} holds no images, videos or bags with camera frames")
        for picture in found:
            sources[picture.source].append(picture)
    return [
        replace(picture, held_out=index % period >= period - period // 10)
        for pictures in sources.values()
        for period in [min(_HELD_OUT_PERIOD, len(pictures))]
        for index, picture in enumerate(pictures)
    ]


def _pictures(root: Path) -> Iterator[Picture]:
    for path in find_recordings(root).files:
        if not ANNOTATION_FOLDERS.isdisjoint(path.relative_to(root).parts[:-1]):
            continue
        if path.is_file() and is_image(path):
            yield Picture(str(path.parent), str(path), path, mask_of(path))
        else:
            yield from _recorded(path)


def _recorded(path: Path) -> Iterator[Picture]:
    last: dict[str | None, float] = {}
    for frame in frames_of(path, Report()):
        try:
            picture, time, _ = frame.open()
        except FrameError as error:
            log.warning("%s: %s is left out: %s", path, frame.name, error)
            continue
        if frame.stream not in last or abs(time - last[frame.stream]) >= _LEAST_STEP_S:
            last[frame.stream] = time
            image = _reduced(turned(picture.bgr, picture.rotation))
            payload = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 97])[1].tobytes()
            yield Picture(f"{path} {frame.stream}", f"{path} {frame.name}", payload)
