"""One camera's frames in order: masks that hold, AURA's additions, recovery, and steady fills."""

from collections.abc import Callable
from typing import TypeVar, cast

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from mfn_pipeline.camera.frame import RECOVERED, SYNTHESISED, Cleaned, Frame
from mfn_pipeline.camera.state import FrameState
from mfn_pipeline.stages.aura.keyframes import Keyframes
from mfn_pipeline.stages.inpaint.filler import Filler
from mfn_pipeline.stages.inpaint.propagate import FillPropagator
from mfn_pipeline.stages.recover import TRUSTED_ERROR, recover
from mfn_pipeline.stages.track import hold

LONGEST_GAP_S = 0.6
_MOST_PIXELS = 48_000_000
"""Fewer frames are kept, in each direction, when they would hold more than this."""
_FULL_SHARES = 2
"""More cameras than this in one recording divide that many cameras' frames among them."""
_Method = TypeVar("_Method", bound=Callable[..., object])
_BLAS = ThreadpoolController().select(user_api="blas")


def _one_thread_for_matrices(method: _Method) -> _Method:
    """Ours are small, and OpenBLAS's idle threads spin on the cores that the engines need."""
    return cast(_Method, _BLAS.wrap(limits=1)(method))


class CameraPipeline:
    """`add` frames in order, and `finish` each in order: at once, or when it `is_ready`."""

    def __init__(self, filler: Filler, keyframes: Keyframes, reach: int) -> None:
        self._steady, self._keyframes, self._reach = FillPropagator(filler), keyframes, reach
        self._newest: FrameState | None = None
        self._last: FrameState | None = None
        self._unfinished = 0
        self.cameras = 1
        """How many sequences share the memory."""

    def add(self, view: Frame, time: float) -> FrameState:
        return self.admit(self.prepare(view, time))

    def prepare(self, view: Frame, time: float) -> FrameState:
        """The part of `add` that does not wait. Older frames may be finished before `admit`."""
        continues = self._newest and _continues(self._newest, view, time)
        return FrameState(view, time, self._newest if continues else None)

    @_one_thread_for_matrices
    def admit(self, shot: FrameState) -> FrameState:
        """If this raises, the frame is withheld, but its objects still count for the others."""
        shot.take_labels()
        before, self._newest = self._newest, shot
        if shot.previous:
            shot.previous.next = shot
        try:
            self._hold(shot, before)
            is_continued = bool(shot.labels.any() and shot.street)
            shot.add(*self._keyframes.additions(shot.view, shot.labels, shot.time, is_continued))
        except Exception:
            # Nobody will finish this frame, and with none waiting nothing else drops the old ones.
            if not self._unfinished:
                self._retire(shot)
            raise
        self._unfinished += 1
        return shot

    def clean(self, view: Frame, time: float) -> Cleaned:
        """With no look-ahead."""
        return self.finish(self.add(view, time))

    def is_ready(self, shot: FrameState) -> bool:
        """Whether waiting for more frames would add nothing."""
        return self._has_seen(shot, self._frames(shot))

    def is_protected(self, shot: FrameState) -> bool:
        """Whether waiting for more frames would add nothing to its holes, but only to its fill."""
        return self._has_seen(shot, hold.HOLD)

    @_one_thread_for_matrices
    def finish(self, shot: FrameState) -> Cleaned:
        self._unfinished -= 1
        self._retire(shot)
        image, provenance = shot.view.frame.copy(), shot.holes.copy()
        found = list(recover(shot)) if provenance.any() else []
        for part in found:
            at = part.box.slices
            trusted = (part.error <= TRUSTED_ERROR) & (provenance[at] > 0)
            cv2.copyTo(part.colours, trusted.view(np.uint8), image[at])
            provenance[at][trusted] = RECOVERED
        rest = cv2.threshold(provenance, RECOVERED, SYNTHESISED, cv2.THRESH_BINARY)[1]
        self._steady.fill(shot, image, rest)
        for part in found:
            at, weight = part.box.slices, part.weight
            cv2.copyTo(
                cv2.blendLinear(part.colours, image[at], weight, 1 - weight), rest[at], image[at]
            )
        return shot.view.restored(image, provenance)

    def _hold(self, shot: FrameState, before: FrameState | None) -> None:
        hold.carry_forward(shot, self._reach)
        is_held = before and before.trail.any() and shot.view.mask is None
        if before and is_held and _alike(before.view, shot.view) and not shot.flow:
            hold.carry_over(shot, before, self._reach)
        hold.carry_back(shot)
        hold.compare_outlines(shot)

    def _has_seen(self, shot: FrameState, later: int) -> bool:
        for _ in range(later):
            if not shot.next:
                return shot is not self._newest
            shot = shot.next
        return True

    def _retire(self, shot: FrameState) -> None:
        shot.finished = True
        self._forget_before(shot)
        last, self._last = self._last, shot
        if last and not shot.previous:
            _unlink(last)

    def _frames(self, shot: FrameState) -> int:
        pixels = _MOST_PIXELS * _FULL_SHARES // max(self.cameras, _FULL_SHARES)
        return min(self._reach, max(pixels * 3 // shot.view.frame.size, hold.HOLD))

    def _forget_before(self, shot: FrameState) -> None:
        for _ in range(self._frames(shot)):
            if not shot.previous:
                return
            shot = shot.previous
        _unlink(shot)


def _alike(first: Frame, second: Frame) -> bool:
    return first.frame.shape == second.frame.shape and first.rotation == second.rotation


def _continues(previous: FrameState, view: Frame, time: float) -> bool:
    """A stamp may repeat: some drivers and containers round theirs."""
    return _alike(previous.view, view) and 0 <= time - previous.time <= LONGEST_GAP_S


def _unlink(shot: FrameState) -> None:
    """Make this the first frame. Links go both ways, and cycles would wait for the collector."""
    while earlier := shot.previous:
        shot.previous = earlier.next = None
        shot = earlier
