"""One run of `mfn clean`: its options, its report, and the frames that wait for later ones."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.cleaned import Cleaned
from mfn_pipeline.camera.loop import CameraPipeline
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.errors import reason
from mfn_pipeline.io.encodings.files import read_mask, write_png
from mfn_pipeline.io.encodings.picture import Picture
from mfn_pipeline.io.heap import LARGE_BYTES, map_large_blocks
from mfn_pipeline.io.options import Options, beside
from mfn_pipeline.io.report import Report
from mfn_pipeline.io.waiting import Waiting, WaitingLine
from mfn_pipeline.stages.aura.explain import explain
from mfn_pipeline.stages.detect.panorama import Panorama
from mfn_pipeline.stages.records import Frame
from mfn_pipeline.tiles import Box, turned

_T = TypeVar("_T")
STILLS = "images"


@dataclass(frozen=True)
class RecordedFrame(Generic[_T]):
    """A frame of a recording, not yet decoded."""

    name: str
    """For the report."""
    mask_name: Path
    """For the files that go with it."""
    stream: str | None
    """Its camera's topic, or any name for a sequence. None for a still."""
    open: Callable[[], tuple[Picture, float, Callable[[Bytes], _T]]]
    """Gives the picture, its time, and what makes the result once painted, from the provenance."""


@dataclass(frozen=True)
class Passthrough(Generic[_T]):
    """Something else in a recording, which only has to keep its place among the frames."""

    content: _T
    size: int


@dataclass
class Job(Options):
    pipeline: Pipeline
    on_progress: Callable[[int, int | None], None] = lambda done, total: None
    """Called with the frames done and, if that is known, the frames in all."""
    total: int | None = None
    draft: Path = Path()
    """Where the output is being written."""
    report: Report = field(default_factory=Report)
    boxes: dict[str, list[Box]] = field(default_factory=dict)
    """What `also_remove` comes to, by the frame's name and in the upright frame."""
    reached: set[str] = field(default_factory=set)
    """The names in `boxes` that have come by."""
    _loops: dict[str, CameraPipeline] = field(default_factory=dict)

    def run(self, items: Iterable[RecordedFrame[_T] | Passthrough[_T]]) -> Iterator[_T]:
        """Results in the items' order. A frame that fails at any stage is counted and left out."""
        with closing(WaitingLine[_T](self.draft.parent)) as line:
            for item in items:
                waiting = self._start(item)
                # Older frames are filled while this one's detection runs on another thread.
                yield from line.due()
                if waiting and waiting.admit():
                    line.append(waiting)
            yield from line.due(is_over=True)

    def _start(self, item: RecordedFrame[_T] | Passthrough[_T]) -> Waiting[_T] | None:
        if isinstance(item, Passthrough):
            return Waiting(item.size + 500, lambda: [item.content])
        loop = self._loops.get(item.stream or "") or self.pipeline.camera_pipeline()
        if item.stream:
            self._loops[item.stream] = loop
            loop.history.cameras = len(self._loops)
        # What waits below must not refer to the item, whose `open` holds the decoder's pixels.
        name, mask_name, stream = item.name, item.mask_name, item.stream
        if boxes := self.boxes.get(name):
            self.reached.add(name)
        try:
            picture, time, result = item.open()
            if picture.bgr.size > LARGE_BYTES:
                map_large_blocks()
            mask = read_mask(self.masks / mask_name) if self.masks else None
            camera = self.camera_of(stream)
            frame = camera.frame_of(picture, mask)
            pending = loop.start(_without(boxes, frame) if boxes else frame, time)
        except Exception as error:
            self._count(stream, name, error)
            return None

        def admit() -> bool:
            try:
                pending.analyse()
            except Exception as error:
                self._count(stream, name, error)
                return False
            return True

        def finish() -> list[_T]:
            try:
                cleaned = pending.finish()
                picture.paint(cleaned.image, cleaned.provenance)
                finished = result(cleaned.provenance)
            except Exception as error:
                self._count(stream, name, error)
                return []
            self._explain(mask_name, cleaned, camera.rotation + picture.rotation)
            self._count(stream, name, cleaned)
            return [finished]

        return Waiting(
            3 * picture.bgr.size,
            finish,
            stream,
            lambda: not stream or pending.is_ready(),
            lambda: not stream or pending.is_protected(),
            admit,
            pending.hold,
        )

    def _explain(self, name: Path, cleaned: Cleaned, rotation: int) -> None:
        if self.explains and cleaned.searches:
            drawing = explain(turned(cleaned.image, rotation), cleaned.searches)
            write_png(beside(self.draft, "explain") / name, drawing)

    def _count(self, stream: str | None, name: str, outcome: Cleaned | Exception) -> None:
        if isinstance(outcome, Exception):
            self.report.withhold(stream or STILLS, name, reason(outcome))
            # A future keeps its error, whose traceback would keep the future and the frame.
            outcome.__traceback__ = None
        else:
            self.report.add(stream or STILLS, outcome)
        self.on_progress(self.report.cleaned + self.report.withheld.total(), self.total)


def _without(boxes: list[Box], frame: Frame) -> Frame:
    """The boxes join `always_remove`, which is filled and is never a source."""
    fixed, shape = frame.always_remove, frame.image.shape[:2]
    mask = np.zeros(shape, np.uint8) if fixed is None else fixed.copy()
    for box in boxes:
        for piece in box.pieces(shape, isinstance(frame, Panorama)):
            mask[piece.slices] = 255
    return replace(frame, always_remove=mask)
