"""From the detector's coarse labels to the pixels that will be replaced."""

import cv2
import numpy as np

from mfn_model.files import PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes, Labels, Mask
from mfn_pipeline.stages.grid import grow, mask_of, rescaled, touched
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.tiles import Box, shrink, turned

_LEAST_MARGIN = 0.3
"""In label cells."""
_PEOPLE_FACTOR = 4
"""The nearer a person is, the more a sliver of them can tell."""
_HEADROOM = 0.12
"""Above a person, as a share of their height. Hats and half-hidden heads are clipped most."""
_SMALL = 16
"""Up to this height, in cells, the detector's own two cells of headroom are that much."""
_EDGE, _LEVELS_PER_CELL = 127, 32


def open_holes(state: FrameState) -> None:
    """Make a new frame's holes: exactly its given mask, or its labels and `always_remove`."""
    frame = state.frame
    if frame.mask is None:
        cut_holes(state, state.labels)
    if (fixed := frame.always_remove if frame.mask is None else frame.mask) is not None:
        box = Box.around(fixed)
        add_holes(state, box, fixed[box.slices])


def cut_holes(state: FrameState, labels: Labels) -> None:
    """Add holes for these labels, with their margins."""
    keep, vehicles = state.frame.keep, labels == VEHICLE
    if keep is not None:
        # The bonnet is dropped before margins are added, or its own would ring it.
        vehicles &= touched(keep, labels.shape) == 0
    people = _reach(labels == PERSON, _PEOPLE_FACTOR * state.margin, _HEADROOM)
    field = np.maximum(people, _reach(vehicles, state.margin))
    if not (cells := Box.around(field > _EDGE)).width:
        return
    cells = cells.grown(1, field.shape)
    box = rescaled(cells, labels.shape, state.shape)

    def outline(levels: Bytes) -> Mask:
        enlarged = cv2.resize(levels[cells.slices], box[2:])
        return cv2.threshold(enlarged, _EDGE, 255, cv2.THRESH_BINARY, enlarged)[1]

    holes = outline(field)
    add_holes(state, box, holes if keep is None else holes & ~keep[box.slices] | outline(people))


def add_holes(state: FrameState, box: Box, holes: Mask) -> None:
    """`holes` has the size of `box`."""
    if not holes.size:
        return
    state.holes[box.slices] |= holes
    state.extent = state.extent.joined(box)
    grid = state.covered.shape
    cells = rescaled(box, state.shape, grid).grown(2, grid)
    around = grow(
        mask_of(shrink(state.holes[rescaled(cells, grid, state.shape).slices], cells[2:])), 1
    )
    state.covered[cells.slices] |= around
    state.barred[cells.slices] |= around


def close_holes(state: FrameState) -> None:
    """Grow the holes to whole cells of the frame's encoding. After this they are final."""
    cell, rotation, extent = state.frame.cell, state.frame.rotation, state.extent
    if cell == (1, 1) or not extent.width:
        return
    state.extent = extent.grown(max(cell), state.shape)
    if rotation % 360:
        state.holes = turned(whole_cells(turned(state.holes, -rotation), cell), rotation)
    else:
        spans = zip(extent.slices, cell, strict=True)
        at = tuple(slice(span.start // n * n, -(-span.stop // n) * n) for span, n in spans)
        state.holes[at] = whole_cells(state.holes[at], cell)


def _reach(found: Bytes, margin: float, headroom: float = 0) -> Bytes:
    """How far inside an object's margin each cell is, so that outlines scale up smoothly."""
    field = np.zeros(found.shape, np.uint8)
    if not found.any():
        return field
    _, ids, stats, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
    for index, (*bounds, area) in enumerate(stats[1:].tolist(), 1):
        radius = 0.5 + _LEAST_MARGIN + margin * area**0.5
        box = Box(*bounds)
        above = int(headroom * max(box.height - _SMALL, 0))
        region = box.joined(box.moved(0, -above)).grown(int(radius) + 3, found.shape).slices
        outside = (ids[region] != index).view(np.uint8)
        if above:
            outside = cv2.erode(outside, np.ones((above + 1, 1), np.uint8), anchor=(0, 0))
        distance = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_5)
        top = _EDGE + _LEVELS_PER_CELL * radius
        level = cv2.addWeighted(distance, -_LEVELS_PER_CELL, distance, 0, top, dtype=cv2.CV_8U)
        np.maximum(field[region], level, out=field[region])
    return field


def whole_cells(holes: Mask, cell: tuple[int, int]) -> Mask:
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
