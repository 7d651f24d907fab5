"""Frames in, frames out. docs/python.md describes it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from typing import Any

from mfn_pipeline.arrays import Bgr
from mfn_pipeline.camera.cleaned import RECOVERED, SYNTHESISED, UNTOUCHED, Cleaned
from mfn_pipeline.camera.loop import PendingFrame
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.colmap import colmap_mask
from mfn_pipeline.settings import CameraSettings, Settings

__all__ = ["RECOVERED", "SYNTHESISED", "UNTOUCHED", "Cleaned", "Cleaner", "MfnError", "colmap_mask"]


class Cleaner:
    """One camera, for one thread. Frames are HxWx3 BGR bytes; keywords are settings."""

    def __init__(self, **settings: Any) -> None:
        own = {f.name: settings.pop(f.name) for f in fields(CameraSettings) if f.name in settings}
        self._camera = Camera(CameraSettings(**own))
        self._pipeline = Pipeline(Settings(**settings))
        self._loop = self._pipeline.camera_pipeline()

    def clean(self, frame: Bgr, time: float | None = None) -> Cleaned:
        """With its time in seconds, a frame is filled from earlier ones; without, it is a still."""
        if time is None:
            return self._pipeline.clean(frame, self._camera)
        return _detached(self._loop.clean(self._camera.frame(frame), time))

    def clean_all(self, frames: Iterable[Bgr], fps: float) -> Iterator[Cleaned]:
        """In order, but some frames behind, since later ones are used too."""
        if not fps > 0:
            raise MfnError(f"fps is {fps}, but must be above 0")
        loop, waiting = self._pipeline.camera_pipeline(), deque[PendingFrame]()
        for index, frame in enumerate(frames):
            started = loop.start(self._camera.frame(frame), index / fps)
            while waiting and waiting[0].is_ready():
                yield _detached(waiting.popleft().finish())
            waiting.append(started.analyse())
        while waiting:
            yield _detached(waiting.popleft().finish())


def _detached(cleaned: Cleaned) -> Cleaned:
    """The loop keeps its image as a source, and the caller may draw on this one."""
    return replace(cleaned, image=cleaned.image.copy())
