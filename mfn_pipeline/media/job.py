"""One run of `mfn clean`: its options, its report, and the frames that wait for later ones."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.aura.explain import explain
from mfn_pipeline.camera import turned
from mfn_pipeline.errors import reason
from mfn_pipeline.media.options import Options, beside
from mfn_pipeline.media.report import Report
from mfn_pipeline.pipeline import Pipeline
from mfn_pipeline.pixels.files import read_mask, write_png
from mfn_pipeline.pixels.picture import Picture
from mfn_pipeline.temporal.sequence import Sequence
from mfn_pipeline.temporal.shot import Shot
from mfn_pipeline.view import Cleaned

_T = TypeVar("_T")
STILLS = "images"
_MOST_WAITING_BYTES = 400_000_000


@dataclass(frozen=True)
class Frame(Generic[_T]):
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
class Passenger(Generic[_T]):
    """Something else in a recording, which only has to keep its place among the frames."""

    content: _T
    size: int


@dataclass(frozen=True)
class _Waiting(Generic[_T]):
    size: int
    is_ready: Callable[[], bool]
    finish: Callable[[], list[_T]]
    admit: Callable[[], bool] = lambda: True


@dataclass
class Job(Options):
    pipeline: Pipeline
    on_progress: Callable[[int, int | None], None] = lambda done, total: None
    """Called with the frames done and, if that is known, the frames in all."""
    total: int | None = None
    draft: Path = Path()
    """Where the output is being written."""
    report: Report = field(default_factory=Report)
    _sequences: dict[str, Sequence] = field(default_factory=dict)

    def run(self, items: Iterable[Frame[_T] | Passenger[_T]]) -> Iterator[_T]:
        """Results in the items' order. A frame that fails at any stage is counted and left out."""
        queue: deque[_Waiting[_T]] = deque()
        size = 0
        for item in items:
            waiting = self._start(item)
            # Older frames are filled while this one's detection and flow run on other threads.
            while queue and (size > _MOST_WAITING_BYTES or queue[0].is_ready()):
                size -= queue[0].size
                yield from queue.popleft().finish()
            if waiting and waiting.admit():
                queue.append(waiting)
                size += waiting.size
        while queue:
            yield from queue.popleft().finish()

    def _start(self, item: Frame[_T] | Passenger[_T]) -> _Waiting[_T] | None:
        if isinstance(item, Passenger):
            return _Waiting(item.size + 500, lambda: True, lambda: [item.content])
        sequence = self._sequences.get(item.stream or "") or self.pipeline.sequence()
        if item.stream:
            self._sequences[item.stream] = sequence
        try:
            picture, time, result = item.open()
            mask = read_mask(self.masks / item.mask_name) if self.masks else None
            camera = self.topic_cameras.get(item.stream or "", self.camera)
            shot = sequence.prepare(self.pipeline.look_at(picture, camera, mask), time)
        except Exception as error:
            self._count(item, error)
            return None

        def admit() -> bool:
            try:
                sequence.admit(shot)
            except Exception as error:
                self._count(item, error)
                return False
            return True

        def finish() -> list[_T]:
            try:
                cleaned = sequence.finish(shot)
                picture.paint(cleaned.image, cleaned.provenance)
                finished = result(cleaned.provenance)
            except Exception as error:
                self._count(item, error)
                return []
            self._explain(item, shot, cleaned)
            self._count(item, cleaned.provenance)
            return [finished]

        return _Waiting(
            3 * picture.bgr.size, lambda: not item.stream or sequence.is_ready(shot), finish, admit
        )

    def _explain(self, frame: Frame[_T], shot: Shot, cleaned: Cleaned) -> None:
        if self.explains and shot.searches:
            drawing = explain(turned(cleaned.image, shot.view.rotation), shot.searches)
            write_png(beside(self.draft, "explain") / frame.mask_name, drawing)

    def _count(self, frame: Frame[_T], outcome: Bytes | Exception) -> None:
        if isinstance(outcome, Exception):
            self.report.withhold(frame.stream or STILLS, frame.name, reason(outcome))
        else:
            self.report.add(frame.stream or STILLS, outcome)
        self.on_progress(self.report.cleaned + self.report.withheld.total(), self.total)
