"""What all cameras share: the settings and the networks."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from mfn_pipeline.camera.networks import open_detector, open_filler
from mfn_pipeline.settings import Settings
from mfn_pipeline.stages.aura.search import EFFORTS
from mfn_pipeline.stages.aura.searcher import Activity, BackgroundSearcher, Searcher
from mfn_pipeline.stages.detect.batcher import Detected, DetectionBatcher
from mfn_pipeline.stages.detect.carry import VitCarry
from mfn_pipeline.stages.inpaint.filler import Filler
from mfn_pipeline.stages.records import Frame


class Stages(Protocol):
    """What a camera's loop uses. In a camera's own process, these are stand-ins."""

    settings: Settings
    filler: Filler
    searcher: Searcher | None
    activity: Activity

    def detect(self, frame: Frame, carry: VitCarry, time: float) -> Callable[[], Detected]:
        """Start on the frame. Returns what waits for the answer."""


class SharedStages:
    def __init__(
        self, settings: Settings | None = None, live: bool = False, threads: int = 0
    ) -> None:
        """With `live`, AURA runs beside the frames and not between them."""
        self.settings = settings = settings or Settings()
        self.detector, self.filler = (
            open_detector(settings, threads),
            open_filler(settings, threads),
        )
        self.batcher, self.activity = DetectionBatcher(self.detector), Activity()
        self._live, self._retuning = live, threading.Lock()
        self._searcher: Searcher | None = None
        self.searcher: Searcher | None = None
        """None while AURA is off."""
        self.retune(settings.margin, settings.aura)

    def detect(self, frame: Frame, carry: VitCarry, time: float) -> Callable[[], Detected]:
        return self.batcher.submit(frame, carry, time)

    def retune(self, margin: float, aura: str) -> None:
        """From any thread, for each camera's next frame. Raises `MfnError` for a bad value."""
        with self._retuning:
            settings = replace(self.settings, margin=margin, aura=aura)
            if (effort := EFFORTS.get(aura)) and self._searcher:
                self._searcher.effort = effort
            elif effort and self._live:
                own = open_filler(settings, threads=1), open_detector(settings, threads=1)
                self._searcher = BackgroundSearcher(effort, *own, self.activity)
            elif effort:
                self._searcher = Searcher(effort, self.filler, self.detector)
            self.settings, self.searcher = settings, self._searcher if effort else None

    def close(self) -> None:
        """End a search that runs in the background, which would keep its engines alive."""
        if isinstance(self._searcher, BackgroundSearcher):
            self._searcher.close()
