"""When the ViT's answer for one frame may stand for the next few of the same camera.

Only a slow engine keeps that answer. The CNN and the fusion run on every frame.
"""

import math
from collections import defaultdict

import cv2
import numpy as np

from mfn_model.files import NEARLY_VETOED, VETOED
from mfn_pipeline.arrays import Bgr, Labels
from mfn_pipeline.engines.graph import VitCache
from mfn_pipeline.stages.grid import grow, mask_of

_MOST_FRAMES, _MOST_SECONDS = 3, 0.13
"""No more frames than a track is held backwards, so that a recording loses nothing by it."""
_MOST_CHANGE = 10.0
"""The mean difference of coarse thumbnails, in levels, at which the scene is another."""
_THUMBNAIL_STEP = 16
_DRIFT = 5
"""How far, in cells, something that the ViT has vetoed may move and still count as the same."""
_LEAST_NEW = 4
"""In cells. The smallest person that we promise to find covers several times as many."""


class VitCarry:
    def __init__(self) -> None:
        self.cache = VitCache()
        self._time, self._uses = -math.inf, 0
        self._thumbnail = self._vetoed = np.zeros((0, 0), np.uint8)
        self.views: defaultdict[int, VitCarry] = defaultdict(VitCarry)
        """One for each window of a large frame or a panorama, which has an answer of its own."""

    def is_fresh(self, image: Bgr, time: float) -> bool:
        if self.cache.features is None or self._uses >= _MOST_FRAMES:
            return False
        now = _thumbnail(image)
        if not 0 <= time - self._time <= _MOST_SECONDS or now.shape != self._thumbnail.shape:
            return False
        return cv2.norm(now, self._thumbnail, cv2.NORM_L1) < _MOST_CHANGE * now.size

    def accepts(self, labels: Labels) -> bool:
        """False if the carried answer vetoed something that the ViT has not seen."""
        self._uses += 1
        return cv2.countNonZero(labels & VETOED & ~self._vetoed) < _LEAST_NEW

    def renew(self, cache: VitCache, image: Bgr, time: float, labels: Labels) -> None:
        self.cache, self._time, self._uses = cache, time, 0
        if cache.features is not None:
            # Faint ones too, or a fence that flickers around the threshold would be new each time.
            vetoed = mask_of(labels & (VETOED | NEARLY_VETOED))
            self._thumbnail, self._vetoed = _thumbnail(image), grow(vetoed, _DRIFT)


def _thumbnail(image: Bgr) -> Bgr:
    step = _THUMBNAIL_STEP // 4
    return cv2.resize(image[::step, ::step], None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
