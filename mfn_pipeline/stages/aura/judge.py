"""Scoring a mask on one tile: background, afterimage and detection (equations 2 to 5).

Departures. The paper's background term penalises every change, so it keeps shadows; here a change
that lifts a cast shadow to the brightness of the ground counts for the mask. Its afterimage term
is an LPIPS distance, which rewards any change at all; here it is the squared distance by which
the fill moved, where it brightened. Both are kept as maps, so a pixel is credited with its own
effect and not with that of a whole sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.stages.detect.detector import Detector
from mfn_pipeline.stages.inpaint.filler import Filler
from mfn_pipeline.tiles import Box

_AFTERIMAGE_WEIGHT, _DETECTION_WEIGHT = 0.25, 0.002
_COST_OF_A_PIXEL = 0.001
"""Real pixels are worth keeping even where the fill would match them."""
_SHADE = 0.9, 0.76
"""Brightness over that of the ground: where a shadow starts, and where it is certain."""
_MOST_TINT, _MOST_BLUE = 0.1, 0.5
"""In log levels. A shadow is lit by the sky, so it may be much bluer than the ground."""


@dataclass(frozen=True)
class Scene:
    """One object, on a tile."""

    image: Bytes
    holes: Bytes
    """The detector's mask, of this object and of any other in view."""
    box: Box


def shadow_odds(scene: Scene) -> Samples:
    """From 0 to 1: darker than the ground nearby, of its hue, and joined to the object's base."""
    box, side = scene.box, len(scene.holes)
    levels = np.log(cv2.blur(scene.image, (3, 3)) + np.float32(8))
    rows = np.arange(side)[:, None] - (box.top + box.height)
    floor = (rows > -0.3 * box.height) & (cv2.dilate(scene.holes, np.ones((3, 3))) == 0)
    lit = floor & (rows > -0.12 * box.height)
    if lit.sum() < side:
        return np.zeros((side, side), np.float32)
    darkness = levels - np.median(levels[lit], axis=0)
    mean = darkness.mean(2)
    odds = ((mean - np.log(_SHADE[0])) / np.log(_SHADE[1] / _SHADE[0])).clip(0, 1)
    blue, green = darkness[..., 0] - darkness[..., 2], 1.5 * (darkness[..., 1] - mean)
    odds *= floor & (np.abs(green) < _MOST_TINT) & (blue > -_MOST_TINT) & (blue < _MOST_BLUE)
    count, ids = cv2.connectedComponents((odds > 0.5).view(np.uint8))
    base = np.zeros_like(scene.holes)
    base[box.slices] = scene.holes[box.slices]
    base = cv2.dilate(base * (rows > -0.15 * box.height), np.ones((15, 7)), anchor=(3, 12))
    contact = np.bincount(ids[base > 0], minlength=count)
    # A dark area that runs along the tile's edge is scenery: a verge, or a building's shadow.
    rim = np.bincount(np.concatenate([ids[-1], ids[:, 0], ids[:, -1]]), minlength=count)
    cast = (contact > np.maximum(4 * rim, 2)) & (np.arange(count) > 0)
    joined: Samples = cv2.dilate(odds * cast[ids], np.ones((3, 3)))
    return joined.astype(np.float32)


class Judge:
    def __init__(self, scene: Scene, odds: Samples, filler: Filler, detector: Detector) -> None:
        self._scene, self._filler, self._detector = scene, filler, detector
        self._sign = 2 * odds - 1
        self._area = max(cv2.countNonZero(scene.holes[scene.box.slices]), 1)
        self._plain = filler.paint([np.dstack([scene.image, scene.holes])])[0]
        self.evaluations = 1

    def credits(self, masks: Sequence[Bytes]) -> list[tuple[Samples, Bytes]]:
        """Each pixel's part in the background and afterimage terms, and the painted tile."""
        self.evaluations += len(masks)
        fills = self._filler.paint([np.dstack([self._scene.image, mask]) for mask in masks])
        return [(self._credit(m, fill), fill) for m, fill in zip(masks, fills, strict=True)]

    def _credit(self, mask: Bytes, painted: Bytes) -> Samples:
        change = cv2.subtract(painted, self._plain, dtype=cv2.CV_32F) / 255
        squared = cv2.transform(change * change, np.full((1, 3), 1 / 3))
        brighter = cv2.transform(change, np.ones((1, 3))) > 0
        background = np.where(brighter, self._sign, -1) * squared - _COST_OF_A_PIXEL
        afterimage = _AFTERIMAGE_WEIGHT * squared * brighter
        credit: Samples = np.where(self._scene.holes > 0, afterimage, background) * (mask > 0)
        return credit

    def scores(self, masks: Sequence[Bytes]) -> Samples:
        credits, fills = zip(*self.credits(masks), strict=True)
        detected = np.array(self._detector.areas_in(fills)) * masks[0].size
        scores: Samples = (np.sum(credits, (1, 2)) - _DETECTION_WEIGHT * detected) / self._area
        return scores
