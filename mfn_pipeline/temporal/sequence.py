"""One camera's frames in order: masks that hold, AURA's additions, recovery, and steady fills."""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.aura.keyframes import Keyframes
from mfn_pipeline.fill import Filler
from mfn_pipeline.temporal import hold
from mfn_pipeline.temporal.fields import coordinates, magnified, sample
from mfn_pipeline.temporal.recover import TRUSTED_ERROR, recover
from mfn_pipeline.temporal.shot import Shot
from mfn_pipeline.tiles import boxes_of
from mfn_pipeline.view import RECOVERED, SYNTHESISED, Cleaned, View

LONGEST_GAP_S = 0.6
_MOST_PIXELS = 48_000_000
"""Fewer frames are kept, in each direction, when they would hold more than this."""
_CARRIED = 0.8
"""The share of a synthetic pixel that comes from the frame before; the rest is fresh."""


class Sequence:
    """`add` frames in order, and `finish` each in order: at once, or when it `is_ready`."""

    def __init__(self, filler: Filler, keyframes: Keyframes, reach: int) -> None:
        self._filler, self._keyframes, self._reach = filler, keyframes, reach
        self._newest: Shot | None = None
        self._invented: tuple[Shot, Bytes, Bytes] | None = None

    def add(self, view: View, time: float) -> Shot:
        previous = self._newest
        if not previous or not _continues(previous, view, time):
            previous = None
        shot = self._newest = Shot(view, time, previous)
        if previous:
            previous.next = shot
        if view.mask is None:
            hold.carry_forward(shot, self._frames(shot))
        hold.carry_back(shot)
        is_continued = bool(shot.labels.any() and shot.street)
        shot.add(*self._keyframes.additions(view, shot.labels, time, is_continued))
        return shot

    def clean(self, view: View, time: float) -> Cleaned:
        """With no look-ahead."""
        return self.finish(self.add(view, time))

    def is_ready(self, shot: Shot) -> bool:
        """Whether waiting for more frames would add nothing."""
        for _ in range(self._frames(shot)):
            if not shot.next:
                return shot is not self._newest
            shot = shot.next
        return True

    def finish(self, shot: Shot) -> Cleaned:
        shot.finished = True
        self._forget_before(shot)
        if self._invented and not shot.previous:
            _unlink(self._invented[0])
        image, provenance = shot.view.frame.copy(), shot.holes.copy()
        found = list(recover(shot)) if provenance.any() else []
        for part in found:
            at = part.box.slices
            trusted = (part.error <= TRUSTED_ERROR) & (provenance[at] > 0)
            cv2.copyTo(part.colours, trusted.view(np.uint8), image[at])
            provenance[at][trusted] = RECOVERED
        rest = cv2.threshold(provenance, RECOVERED, SYNTHESISED, cv2.THRESH_BINARY)[1]
        image = self._steadied(shot, self._filler(image, rest, shot.holes), rest)
        for part in found:
            at, weight = part.box.slices, part.weight
            cv2.copyTo(
                cv2.blendLinear(part.colours, image[at], weight, 1 - weight), rest[at], image[at]
            )
        return shot.view.restored(image, provenance)

    def _steadied(self, shot: Shot, image: Bytes, synthetic: Bytes) -> Bytes:
        """Mix in the last frame's fill. Real pixels are not carried: a source may yet be barred."""
        if (
            self._invented
            and self._invented[0] is shot.previous
            and synthetic.any()
            and shot.street
        ):
            _, before, was_synthetic = self._invented
            scale = np.divide(synthetic.shape, shot.street.back.shape[:2])[::-1].astype(np.float32)
            shift = shot.street.back * scale
            for box in boxes_of(synthetic):
                places = coordinates(*synthetic.shape)[box.slices] + magnified(shift, scale, box)
                both = (sample(was_synthetic, places) == 255) & (synthetic[box.slices] > 0)
                mixed = cv2.addWeighted(
                    sample(before, places), _CARRIED, image[box.slices], 1 - _CARRIED, 0
                )
                cv2.copyTo(mixed, both.view(np.uint8), image[box.slices])
        self._invented = shot, image.copy(), synthetic
        return image

    def _frames(self, shot: Shot) -> int:
        return min(self._reach, max(_MOST_PIXELS * 3 // shot.view.frame.size, hold.HOLD))

    def _forget_before(self, shot: Shot) -> None:
        for _ in range(self._frames(shot)):
            if not shot.previous:
                return
            shot = shot.previous
        _unlink(shot)


def _continues(previous: Shot, view: View, time: float) -> bool:
    same = previous.view.frame.shape == view.frame.shape and previous.view.rotation == view.rotation
    return same and 0 < time - previous.time <= LONGEST_GAP_S


def _unlink(shot: Shot) -> None:
    """Make this the first frame. Links go both ways, and cycles would wait for the collector."""
    while earlier := shot.previous:
        shot.previous = earlier.next = None
        shot = earlier
