"""One camera's recent frames and older keyframes, in bounded memory.

Of all but the most recent frames, only every second one keeps its pixels. Keyframes take the place
of the others, so the past spans seconds in the memory that `history` frames would fill.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, pairwise, takewhile
from math import prod

import cv2
import numpy as np

from mfn_pipeline.arrays import Mask
from mfn_pipeline.stages.grid import centres, shifts_at
from mfn_pipeline.stages.records import Frame, FrameState, Link
from mfn_pipeline.stages.track.tracker import HOLD, PEOPLE_HOLD_S
from mfn_pipeline.tiles import Box, boxes_of

_MOST_PIXELS = 48_000_000
"""Fewer frames are kept, in each direction, when they would hold more than this."""
_FULL_SHARES = 2
"""More cameras than this in one recording divide that many cameras' frames among them."""
_LARGE = 3_000_000
"""Of a finished frame with more pixels, only the part around its holes is kept..."""
_AROUND = 0.15
"""...to this share of its short side, since later holes lie near those of today."""
_MOST_CROPPED_PIXELS = 24_000_000
"""For the past of such a camera, since its waiting frames and its encoder need so much memory."""
_EVERY_FRAME = 4
"""Further back than this, only every second frame keeps its pixels."""
_KEYFRAME_S, _KEYFRAME_FRAMES = 0.5, 60
"""Keyframes lie this far apart: in time, or in frames if the stamps stand still."""
_UNTRACED_MARGIN = 0.06
"""Around an object that the tracker can follow no further, as a share of the short side."""


class History:
    def __init__(self, reach: int) -> None:
        self._reach, self._states = reach, deque[FrameState]()
        self._keyframes: list[Link] = []
        """Nearest first, from the oldest of the states."""
        self.cameras = 1
        """How many share the memory."""

    def previous(self, frame: Frame) -> FrameState | None:
        """The newest frame, if this one has its size and rotation."""
        last = self._states[-1] if self._states else None
        kind = frame.image.shape[:2], frame.rotation
        return last if last and (last.shape, last.frame.rotation) == kind else None

    def append(self, state: FrameState) -> None:
        self._states.append(state)

    def earlier(self, state: FrameState) -> list[FrameState]:
        """Nearest first, up to a break. The frame need not have been appended yet."""
        return [link.source for link in self._steps_back(state)[: self._reach]]

    def past(self, state: FrameState) -> list[Link]:
        """The way through all earlier frames and then the keyframes, up to a break."""
        links = self._steps_back(state)
        oldest = links[-1].source if links else state
        return links + self._keyframes if self._states and oldest is self._states[0] else links

    def future(self, state: FrameState) -> list[Link]:
        """The way through the later frames, up to a break."""
        return [Link(each, each.motion.fitted_forth) for each in self.later(state) if each.motion]

    def _steps_back(self, state: FrameState) -> list[Link]:
        older, links = list(takewhile(lambda other: other is not state, self._states)), list[Link]()
        for after, before in pairwise([state, *reversed(older)]):
            if not after.motion:
                break
            links.append(Link(before, after.motion.fitted))
        return links

    @contextmanager
    def tracing(self, state: FrameState) -> Iterator[list[FrameState]]:
        """The `earlier` frames, for the tracker to find a new frame's objects in.

        An object that it finds in the oldest of them was missed in older ones too, for all we know.
        """
        earlier = self.earlier(state)
        known = [(oldest, oldest.revealed.copy()) for oldest in earlier[-1:]]
        yield earlier
        for oldest, revealed in known:
            _bar_untraced(oldest.revealed & ~revealed, self.past(oldest))

    def later(self, state: FrameState) -> list[FrameState]:
        """Nearest first, up to a break."""
        newer = islice(self._states, self._states.index(state) + 1, None)
        return list(takewhile(lambda other: other.motion, newer))

    def has_seen(self, state: FrameState, frames: int) -> bool:
        """Whether so many frames have followed this one, or its sequence has ended."""
        later = self.later(state)
        return len(later) >= frames or (later or [state])[-1] is not self._states[-1]

    def look_ahead(self, state: FrameState) -> int:
        """How many later frames it is recovered from."""
        return self._fitting(state, self._pixels)

    def hold(self, state: FrameState) -> int:
        """How many later frames may add to its holes, judging by the times of those that came.

        Unlike the look-ahead, this does not depend on what else the recording holds.
        """
        times = [other.time for other in (*self.earlier(state)[:1], state, *self.later(state))]
        most = self._fitting(state, _MOST_PIXELS)
        if times[-1] <= times[0]:
            return most
        frames = 1 + int(PEOPLE_HOLD_S * (len(times) - 1) / (times[-1] - times[0]))
        return min(max(frames, HOLD), most)

    def _fitting(self, state: FrameState, pixels: int) -> int:
        return min(self._reach, max(pixels // (state.shape[0] * state.shape[1]), HOLD))

    def retire(self, state: FrameState) -> None:
        """Mark a frame as finished, and drop what no waiting frame can use."""
        state.is_finished = True
        past = list(takewhile(lambda other: other.is_finished, self._states))
        # The last one stays whole, since its fill is carried on.
        for older in past[-2:-1]:
            _crop(older)
        for older, newer in pairwise(past[-_EVERY_FRAME - 2 : -_EVERY_FRAME]):
            if older.kept.width:
                _keep(newer, Box(0, 0, 0, 0))
        while len(past) > self._reach or (len(past) > HOLD and self._spare(past) < 0):
            self._drop(past.pop(0))
        del self._keyframes[max(self._reach - _EVERY_FRAME, 0) // 2 :]
        while self._keyframes and self._spare([*past, *(k.source for k in self._keyframes)]) < 0:
            self._keyframes.pop()

    def _drop(self, oldest: FrameState) -> None:
        """Make the oldest state a keyframe, or else join the two steps around it into one."""
        self._states.popleft()
        keyframes, motion = self._keyframes, self._states[0].motion
        if not motion:
            keyframes.clear()
        elif oldest.kept.width and (not keyframes or _is_due(oldest, keyframes[0])):
            keyframes.insert(0, Link(oldest, motion.fitted))
        elif keyframes:
            source, onwards, frames = keyframes[0]
            joined = motion.fitted + shifts_at(onwards, centres(onwards.shape) + motion.fitted)
            keyframes[0] = Link(source, joined, frames + 1)

    def _spare(self, states: Sequence[FrameState]) -> int:
        is_large = prod(self._states[-1].shape) > _LARGE
        most = min(self._pixels, _MOST_CROPPED_PIXELS) if is_large else self._pixels
        return most - sum(state.holes.size for state in states)

    @property
    def _pixels(self) -> int:
        return _MOST_PIXELS * _FULL_SHARES // max(self.cameras, _FULL_SHARES)


def _is_due(state: FrameState, last: Link) -> bool:
    return state.time - last.source.time >= _KEYFRAME_S or last.frames >= _KEYFRAME_FRAMES


def _bar_untraced(objects: Mask, links: Sequence[Link]) -> None:
    """Bar objects in older frames, from where they are to where they would be if parked."""
    if not links:
        return
    margin = round(_UNTRACED_MARGIN * min(objects.shape))
    for box in boxes_of(objects):
        shares = np.indices((3, 3)).T / 2
        places = np.ascontiguousarray(shares * box[2:] + box[:2], np.float32)
        for source, motion, _ in links:
            places = places + shifts_at(motion, places)
            swept = box.joined(Box(*cv2.boundingRect(places.reshape(-1, 2))))
            source.barred[swept.grown(margin, objects.shape).slices] = 255


def _crop(state: FrameState) -> None:
    if state.holes.size > _LARGE and state.holes.shape == state.shape:
        _keep(state, state.extent.grown(round(_AROUND * min(state.shape)), state.shape))


def _keep(state: FrameState, box: Box) -> None:
    """Free all of a finished frame's pixels but those in `box`. The rest reads as a hole."""
    at, state.kept = box.slices, box
    state.holes = state.holes[at].copy()
    state.frame = replace(state.frame, image=state.frame.image[at].copy(), mask=None)
