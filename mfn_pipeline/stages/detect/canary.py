"""The check that the detector can still see. A broken engine looks like an empty street."""

import time
from collections.abc import Callable, Collection

import cv2
import numpy as np

from mfn_model.files import SURE
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.classes import NAMES
from mfn_pipeline.engines.graph import VitCache
from mfn_pipeline.errors import EngineError
from mfn_pipeline.samples import CANARY, CANARY_OBJECTS

CHECK_EVERY_S = 60.0

Shape = tuple[int, ...]


class Canary:
    """Runs a bundled picture at the shape and batch size of real input.

    An engine has kernels and buffers for each shape, and can be broken at only one of them.
    """

    def __init__(self, run: Callable[[Bytes, VitCache], Bytes], kinds: Collection[int]) -> None:
        self._run, self._kinds = run, kinds
        self.picture = np.asarray(cv2.imread(str(CANARY)))
        self._trusted_until: dict[Shape, float] = {}
        self._caches: dict[Shape, VitCache] = {}

    def is_due(self, shape: Shape) -> bool:
        """At a shape's first use, once a minute, and until a failed check passes."""
        return time.monotonic() >= self._trusted_until.get(shape, 0.0)

    def check(self, shape: Shape, is_carried: bool = False) -> None:
        """Raise `EngineError` unless every frame of a BxHxWx3 batch has its objects found.

        After a frame for which the ViT's answer `is_carried`, the ViT does not run here either.
        """
        cache = self._caches.get(shape, VitCache()) if is_carried else VitCache()
        try:
            self._find_objects(shape, cache)
        except Exception:
            self._trusted_until.clear()
            raise
        self._caches = {shape: cache}
        if not is_carried:
            self._trusted_until[shape] = time.monotonic() + CHECK_EVERY_S

    def _find_objects(self, shape: Shape, cache: VitCache) -> None:
        rows, columns = np.minimum(self.picture.shape[:2], shape[1:3]).tolist()
        # In the last rows and columns, which a buffer that is too short would lose.
        border, picture = (shape[1] - rows, 0, shape[2] - columns, 0), self.picture
        scaled = cv2.resize(picture, (columns, rows))
        frame = cv2.copyMakeBorder(scaled, *border, cv2.BORDER_CONSTANT, value=cv2.mean(picture))
        labels = self._run(np.stack([frame] * shape[0]), cache) % SURE
        cell = len(frame) / labels.shape[1]
        labels = labels[:, -round(rows / cell) :, -round(columns / cell) :]
        height, width = labels.shape[1:]
        for kind, left, top, right, bottom in CANARY_OBJECTS:
            down = slice(round(top * height), round(bottom * height))
            found = labels[:, down, round(left * width) : round(right * width)] == kind
            if kind in self._kinds and found.mean((1, 2)).min() < 0.5:
                raise EngineError(
                    f"the detector is blind: it misses a {NAMES[kind]} in its test picture"
                )
