"""What the GPU engines share: a CUDA graph needs a fixed shape, so each shape has its own."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from mfn_pipeline.arrays import Bytes

Shape = tuple[int, ...]
Replay = Callable[[Bytes], Bytes]
"""Takes up to its shape's number of inputs, and returns as many results."""

_KEPT_SHAPES = 24


class Replays:
    """Batches are padded to a power of two, so that few shapes occur."""

    def __init__(self, record: Callable[[Shape], Replay], most: Callable[[Shape], int]) -> None:
        self._replay, self._most = lru_cache(_KEPT_SHAPES)(record), most

    def __call__(self, batch: Bytes) -> Bytes:
        most = self._most(batch.shape[1:])
        return np.concatenate(
            [
                self._replay((1 << (len(part) - 1).bit_length(), *part.shape[1:]))(part)
                for part in np.split(batch, range(most, len(batch), most))
            ]
        )
