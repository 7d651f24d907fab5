"""The loop that every frame goes through. The node, the commands and the API all drive it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from mfn_pipeline.arrays import Bytes, Mask
from mfn_pipeline.camera.cleaned import RECOVERED, STAGES, Cleaned
from mfn_pipeline.camera.history import History
from mfn_pipeline.camera.shared import Stages
from mfn_pipeline.camera.wrap import wrapping_of
from mfn_pipeline.stages.aura.keyframes import Keyframes
from mfn_pipeline.stages.detect.carry import VitCarry
from mfn_pipeline.stages.holes import close_holes, open_holes
from mfn_pipeline.stages.inpaint.propagate import FillPropagator
from mfn_pipeline.stages.motion.background import estimate_motion
from mfn_pipeline.stages.records import Frame, FrameState
from mfn_pipeline.stages.recover import recover
from mfn_pipeline.stages.track.tracker import Tracker

_BLAS = ThreadpoolController().select(user_api="blas")


class CameraPipeline:
    """One camera's state, for one thread. Any exception means that the frame must be withheld."""

    def __init__(self, shared: Stages) -> None:
        settings = shared.settings
        self.history, self._shared = History(settings.history), shared
        self._carry, self._tracker = VitCarry(), Tracker(settings.history)
        self._keyframes = Keyframes(settings.keyframe_period)
        self._fills = FillPropagator(shared.filler)

    def _steps(self, frame: Frame, time: float) -> Iterator[FrameState | Cleaned | None]:
        """The stages, in order. A recording's frame waits at each `yield`; a live one does not."""
        shared, history, seconds = self._shared, self.history, dict.fromkeys(STAGES, 0.0)
        detection = shared.detect(frame, self._carry, time)
        yield None  # Older frames are filled while the detector runs.
        labels, reduced, seconds["detect"] = detection()
        with _timed(seconds, "motion"):
            wrap = wrapping_of(frame)
            labels, reduced = wrap.continued(labels), wrap.continued(reduced)
            state = FrameState(wrap.frame(), time, shared.settings.margin, labels, reduced)
            del detection, reduced  # In a bag of many cameras, a hundred frames wait at once.
            previous = history.previous(state.frame)
            estimate_motion(state, previous)
        with _timed(seconds, "track"), history.tracing(state) as earlier:
            tracks = self._tracker.update(state, previous, earlier)
            open_holes(state)
        # From here on its objects count for other frames, even if it is withheld.
        history.append(state)
        try:
            with _timed(seconds, "aura"):
                searches = self._keyframes.refine(state, tracks, shared.searcher)
            yield state  # Later frames add to its holes, and show what lies behind them.
            with _timed(seconds, "recover"):
                wrap.share_holes(state)
                close_holes(state)
                synthetic = recover(state, history.past(state), history.future(state))
                provenance = _provenance(state, synthetic)
            with _timed(seconds, "inpaint"):
                self._fills.fill(state, history.earlier(state), synthetic)
        finally:
            history.retire(state)
        cleaned = Cleaned(state.frame.image, provenance, state.labels, seconds, searches)
        yield wrap.closed(cleaned).turned(-frame.rotation)

    def start(self, frame: Frame, time: float) -> "PendingFrame":
        """Start detecting. Frames are started, analysed and finished in order."""
        steps = self._steps(frame, time)
        next(steps)
        return PendingFrame(steps, self.history)

    def clean(self, frame: Frame, time: float) -> Cleaned:
        """With no look-ahead. Later frames read the result's image, so do not change it."""
        with self._shared.activity:
            return self.start(frame, time).analyse().finish()


@dataclass
class PendingFrame:
    """A frame on its way through the loop."""

    _steps: Iterator[FrameState | Cleaned | None]
    _history: History
    _state: FrameState | None = None

    def analyse(self) -> "PendingFrame":
        """Wait for the detector, and find the holes."""
        state = next(self._steps)
        assert isinstance(state, FrameState)
        self._state = state
        return self

    def is_ready(self) -> bool:
        """Whether waiting for more frames would add nothing."""
        assert self._state
        frames = max(self._history.look_ahead(self._state), self.hold())
        return self._history.has_seen(self._state, frames)

    def hold(self) -> int:
        """For how many later frames it waits at least."""
        assert self._state
        return self._history.hold(self._state)

    def is_protected(self) -> bool:
        """Whether waiting for more frames would add nothing to its holes, but only to its fill."""
        assert self._state
        return self._history.has_seen(self._state, self.hold())

    def finish(self) -> Cleaned:
        (cleaned,) = self._steps
        assert isinstance(cleaned, Cleaned)
        return cleaned


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    started = perf_counter()
    # Our matrices are small, and OpenBLAS's idle threads spin on the cores that the engines need.
    with _BLAS.limit(limits=1):
        yield
    seconds[stage] += perf_counter() - started


def _provenance(state: FrameState, synthetic: Mask) -> Bytes:
    provenance, at = np.zeros(state.shape, np.uint8), state.extent.slices
    if state.extent.width:
        cv2.addWeighted(state.holes[at], RECOVERED / 255, synthetic[at], 1, 0, provenance[at])
    return provenance
