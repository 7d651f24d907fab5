"""Real people and vehicles, cut out along their masks, to paste or to use as holes."""

from dataclasses import dataclass

import cv2
import numpy as np

from mfn_model.files import PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.tiles import Box
from mfn_training.labels import Example

_LEAST_HEIGHT, _LEAST_AREA = 32, 350


@dataclass(frozen=True)
class Cutout:
    image: Bytes
    shape: Bytes


def cut_out(examples: list[Example]) -> dict[int, list[Cutout]]:
    """Cut-outs by class. Model-labelled outlines are used only where there are no others."""
    found: dict[int, list[Cutout]] = {}
    for example in [e for e in examples if not e.model_labelled] or examples:
        for kind in (PERSON, VEHICLE):
            mask = (example.target[..., kind] > 127).astype(np.uint8)
            _, ids, stats, _ = cv2.connectedComponentsWithStats(mask)
            for index, (*bounds, area) in enumerate(stats.tolist()):
                box = Box(*bounds)
                solid = area >= max(_LEAST_AREA, 0.3 * box.width * box.height)
                if index and solid and box.height >= _LEAST_HEIGHT:
                    shape = (ids[box.slices] == index) * np.uint8(255)
                    found.setdefault(kind, []).append(Cutout(example.image[box.slices], shape))
    return found
