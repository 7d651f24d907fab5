"""The pictures in folders, videos and bags, and the part of them that is held out."""

import hashlib
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError, MfnError
from mfn_pipeline.io.encodings.compressed import decode
from mfn_pipeline.io.find import find_recordings, is_video
from mfn_pipeline.io.read import frames_of
from mfn_pipeline.io.report import Report
from mfn_pipeline.io.stills import is_image
from mfn_pipeline.tiles import Box, shrink, turned
from mfn_training.data.layouts import ANNOTATION_FOLDERS, GivenBox, MaskFile, boxes_in, mask_of
from mfn_training.data.targets import resize_mask

log = logging.getLogger(__name__)

_MOST_SIDE = 720
_HELD_OUT_PERIOD = 80
_LEAST_STEP_S = 0.15
"""Frames of a recording that are closer in time are near copies."""


@dataclass(frozen=True, eq=False)
class CorpusImage:
    source: str
    name: str
    stored: Path | bytes
    """A recording's frames stay in memory, compressed: raw pixels are never written out."""
    key: str
    """Names its model-made mask. It stays the same when the data is moved."""
    mask: MaskFile | None = None
    boxes: tuple[GivenBox, ...] = ()
    size: tuple[int, int] | None = None
    """The width and height that a recording's frame had, and that its `boxes` refer to."""
    held_out: bool = False

    def payload(self) -> bytes:
        return self.stored.read_bytes() if isinstance(self.stored, Path) else self.stored

    def read(self) -> Bytes:
        return _reduced(self.whole())

    def whole(self) -> Bytes:
        try:
            return decode(self.payload(), set_upright=True).picture.bgr
        except FrameError as error:
            raise MfnError(f"{self.name}: {error}") from error

    def given(self, shape: tuple[int, ...]) -> list[tuple[int, Box]]:
        """The class and box of each object that the data set marks, at the size of `read`."""
        if not self.boxes:
            return []
        scale = shape[1] / (self.size[0] if self.size else self.whole().shape[1])
        scaled = ((kind, Box(*(round(n * scale) for n in box))) for kind, box in self.boxes)
        inside = ((kind, box.grown(0, shape)) for kind, box in scaled)
        return [(kind, box) for kind, box in inside if min(box.width, box.height) > 1]

    def classes(self, shape: tuple[int, ...]) -> Bytes:
        """Its mask, at the size that `read` gave."""
        assert self.mask
        classes = self.mask.read()
        if abs(classes.shape[1] * shape[0] / (len(classes) * shape[1]) - 1) > 0.02:
            raise MfnError(f"{self.mask.path} does not have the shape of its image")
        return resize_mask(classes, (shape[1], shape[0]))


def _reduced(image: Bytes) -> Bytes:
    scale = min(_MOST_SIDE / min(image.shape[:2]), 1)
    return shrink(image, (round(image.shape[1] * scale), round(len(image) * scale)))


def scan(roots: Sequence[Path]) -> list[CorpusImage]:
    """A tenth of each source is held out, in runs, since neighbours are near copies."""
    sources: defaultdict[str, list[CorpusImage]] = defaultdict(list)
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


def _pictures(root: Path) -> Iterator[CorpusImage]:
    for path in find_recordings(root).files:
        if not ANNOTATION_FOLDERS.isdisjoint(path.relative_to(root).parts[:-1]):
            continue
        if path.is_file() and is_image(path):
            boxes = boxes_in(path.parent.parent / "boxes" / f"{path.stem}.txt").get(0, ())
            key = _key(path.read_bytes())
            yield CorpusImage(str(path.parent), str(path), path, key, mask_of(path), boxes)
        else:
            yield from _recorded(path)


def _recorded(path: Path) -> Iterator[CorpusImage]:
    last: dict[str | None, float] = {}
    counts: Counter[str | None] = Counter()
    boxes = boxes_in(path.with_suffix(".txt")) if is_video(path) else {}
    length = sum(file.stat().st_size for file in (path, *path.glob("*")) if file.is_file())
    for frame in frames_of(path, Report()):
        number = counts[frame.stream]
        counts[frame.stream] += 1
        try:
            picture, time, _ = frame.open()
        except FrameError as error:
            log.warning("%s: %s is left out: %s", path, frame.name, error)
            continue
        if frame.stream not in last or abs(time - last[frame.stream]) >= _LEAST_STEP_S:
            last[frame.stream] = time
            image = turned(picture.bgr, picture.rotation)
            payload = cv2.imencode(".jpg", _reduced(image), [cv2.IMWRITE_JPEG_QUALITY, 97])[1]
            yield CorpusImage(
                f"{path} {frame.stream}",
                f"{path} {frame.name}",
                payload.tobytes(),
                # Not by its pixels, which differ between releases of a decoder.
                _key(os.fsencode(f"{path.name} {length} {frame.stream} {number}")),
                boxes=boxes.get(number, ()),
                size=(image.shape[1], len(image)),
            )


def _key(identity: bytes) -> str:
    return hashlib.sha256(identity).hexdigest()[:24]
