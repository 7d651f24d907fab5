"""Real people and vehicles, cut out along their masks, to paste or to use as holes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mfn_model.files import PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.tiles import Box
from mfn_training.data.labels import Example, load

_LEAST_HEIGHT, _LEAST_AREA = 32, 350
_MOST_PICTURES = 1500


@dataclass(frozen=True)
class Cutout:
    image: Bytes
    shape: Bytes


def cut_out(examples: Sequence[Example]) -> dict[int, list[Cutout]]:
    """Cut-outs by class. Model-labelled outlines are used only where there are no others."""
    found: dict[int, list[Cutout]] = {}
    for chosen in ([e for e in examples if not e.opinion], examples):
        for example in [] if found else chosen[:: len(chosen) // _MOST_PICTURES + 1]:
            for kind, cutout in cutouts_in(*load(example)):
                found.setdefault(kind, []).append(cutout)
    return found


def cutouts_in(image: Bytes, target: Bytes) -> Iterator[tuple[int, Cutout]]:
    for kind in (PERSON, VEHICLE):
        _, ids, stats, _ = cv2.connectedComponentsWithStats(
            (target[..., kind] > 127).view(np.uint8)
        )
        for index, (*bounds, area) in enumerate(stats[1:].tolist(), 1):
            box = Box(*bounds)
            if (
                area >= max(_LEAST_AREA, 0.3 * box.width * box.height)
                and box.height >= _LEAST_HEIGHT
            ):
                shape = (ids[box.slices] == index) * np.uint8(255)
                yield kind, Cutout(image[box.slices].copy(), shape)
