"""From the detector's coarse labels to the pixels that will be replaced."""

import cv2
import numpy as np

from mfn_model.files import PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.tiles import Box, shrink

_LEAST_MARGIN = 0.3
"""In label cells."""
_PEOPLE_FACTOR = 4
"""The nearer a person is, the more a sliver of them can tell."""
_EDGE, _LEVELS_PER_CELL = 127, 32


def find_holes(
    labels: Bytes,
    height: int,
    width: int,
    margin: float,
    camera: Camera,
    additions: Bytes | None = None,
) -> Bytes:
    """A 0/255 mask at the frame's size. Every argument lies as the stored frame does."""

    def outline(field: Bytes) -> Bytes:
        return cv2.threshold(cv2.resize(field, (width, height)), _EDGE, 255, cv2.THRESH_BINARY)[1]

    people, vehicles = _reach(labels == PERSON, _PEOPLE_FACTOR * margin), labels == VEHICLE
    keep = camera.keep.fit(height, width) if camera.keep else None
    if keep is not None:
        # The bonnet is dropped before margins are added, or its own would ring it.
        vehicles &= cv2.dilate(shrink(keep, labels.shape[::-1]), np.ones((3, 3))) == 0
    holes = outline(np.maximum(people, _reach(vehicles, margin)))
    if additions is not None:
        holes |= additions
    if keep is not None:
        holes = (holes & ~keep) | outline(people)
    if camera.always_remove:
        holes |= camera.always_remove.fit(height, width)
    return holes


def _reach(found: Bytes, margin: float) -> Bytes:
    """How far inside an object's margin each cell is, so that outlines scale up smoothly."""
    field = np.zeros(found.shape, np.uint8)
    _, ids, stats, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
    for index, (*bounds, area) in enumerate(stats[1:].tolist(), 1):
        radius = 0.5 + _LEAST_MARGIN + margin * area**0.5
        region = Box(*bounds).grown(int(radius) + 3, found.shape).slices
        outside = (ids[region] != index).view(np.uint8)
        distance = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_5)
        level = (_EDGE + _LEVELS_PER_CELL * (radius - distance)).clip(0, 255).astype(np.uint8)
        np.maximum(field[region], level, out=field[region])
    return field


def whole_cells(holes: Bytes, cell: tuple[int, int]) -> Bytes:
    """Grow holes to whole cells of rows x columns, which share their Bayer or chroma samples."""
    if cell == (1, 1):
        return holes
    grown = cv2.dilate(holes, np.ones(cell, np.uint8), anchor=(0, 0))
    for column in range(1, cell[1]):
        followers = grown[:, column :: cell[1]]
        followers[:] = grown[:, :: cell[1]][:, : followers.shape[1]]
    for row in range(1, cell[0]):
        followers = grown[row :: cell[0]]
        followers[:] = grown[:: cell[0]][: len(followers)]
    return grown
