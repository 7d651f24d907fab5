"""Frames in, frames out. docs/python.md describes it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.frame import RECOVERED, SYNTHESISED, UNTOUCHED, Cleaned
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.camera.state import FrameState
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
        self._sequence = self._pipeline.camera_pipeline()

    def clean(self, frame: Bytes, time: float | None = None) -> Cleaned:
        """With its time in seconds, a frame is filled from earlier ones; without, it is a still."""
        if time is None:
            return self._pipeline.clean(frame, self._camera)
        return self._sequence.clean(self._pipeline.detect(frame, self._camera), time)

    def clean_all(self, frames: Iterable[Bytes], fps: float) -> Iterator[Cleaned]:
        """In order, but some frames behind, since later ones are used too."""
        if not fps > 0:
            raise MfnError(f"fps is {fps}, but must be above 0")
        sequence, waiting = self._pipeline.camera_pipeline(), deque[FrameState]()
        for index, frame in enumerate(frames):
            shot = sequence.prepare(self._pipeline.detect(frame, self._camera), index / fps)
            while waiting and sequence.is_ready(waiting[0]):
                yield sequence.finish(waiting.popleft())
            waiting.append(sequence.admit(shot))
        while waiting:
            yield sequence.finish(waiting.popleft())
