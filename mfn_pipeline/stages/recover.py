"""Filling holes with what other frames saw there.

Each hole cell is followed along the street's motion until some frame shows it. The ring of known
cells around the hole is followed too: its mismatch gives the exposure correction and the error to
expect. Pixels are then read from that frame directly, so they are resampled only once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.camera.state import FrameState
from mfn_pipeline.stages.fields import coordinates, grow, resized, sample, spread
from mfn_pipeline.tiles import Box, boxes_of

TRUSTED_ERROR = 250.0
"""The expected squared error, in 8-bit levels, up to which a pixel counts as recovered."""
_HALF_WEIGHT_ERROR = 800.0
"""Doubtful pixels are only blended into the synthetic fill; at this error, by half."""
_ERROR_PER_FRAME = 3.0
_RING, _LEAST_RING = 10, 10
_WORTHWHILE = 0.12
"""A frame is read if it shows this share of the cells that are still wanted."""
_UNSEEN = 1e6


@dataclass(frozen=True)
class Recovery:
    """What other frames show of one part of the frame."""

    box: Box
    colours: Bytes
    error: Samples

    @property
    def weight(self) -> Samples:
        seen = self.error < _UNSEEN / 2
        weight = _HALF_WEIGHT_ERROR / (_HALF_WEIGHT_ERROR + self.error)
        smooth: Samples = np.minimum(cv2.blur(weight, (7, 7)), 2 * weight) * seen
        return smooth


def recover(shot: FrameState) -> Iterator[Recovery]:
    holes, known = shot.grid_holes, shot.known
    for region in boxes_of(grow(holes, _RING)):
        if sources := [s for back in (True, False) for s in _sources(shot, region, known, back)]:
            yield _read(shot, region, holes.shape, sources)


@dataclass(frozen=True)
class _Source:
    """A frame, and for each cell of the region where and how well it shows that cell."""

    shot: FrameState
    cells: Bytes
    places: Samples
    correction: Samples
    """The exposure offset in BGR, and the expected error."""


def _walk(shot: FrameState, back: bool) -> Iterator[tuple[FrameState, Samples]]:
    """The frames before or after this one, each with the shift that leads into it."""
    while (other := shot.previous if back else shot.next) and (
        street := (shot if back else other).street
    ):
        yield other, street.back if back else street.forth
        shot = other


def _sources(shot: FrameState, region: Box, known: Bytes, back: bool) -> Iterator[_Source]:
    holes = shot.grid_holes
    wanted, ring = holes[region.slices].copy(), known[region.slices]
    # The street's motion is known at every second cell, so it is followed from no more.
    own, half = coordinates(*holes.shape)[region.slices], [-(-side // 2) for side in wanted.shape]
    starts = scouts = resized(own, tuple(half))
    for age, (other, shift) in enumerate(_walk(shot, back), 1):
        scouts = scouts + sample(shift, scouts)
        sought = resized(wanted, starts.shape) > 0
        shown = np.count_nonzero(_shows(other, scouts)[sought])
        if shown <= _WORTHWHILE * np.count_nonzero(sought):
            continue
        places = own + resized(scouts - starts, wanted.shape)
        seen = _shows(other, places)
        cells, witnesses = seen & wanted, seen & ring
        if np.count_nonzero(witnesses) < _LEAST_RING or not cells.any():
            continue
        here, there = shot.thumbnails[1][region.slices], sample(other.thumbnails[1], places)
        change = cv2.subtract(here, there, dtype=cv2.CV_32F)
        error = cv2.transform(change * change, np.full((1, 3), 1 / 3)) + _ERROR_PER_FRAME * age
        yield _Source(other, cells, places, _inward(np.dstack([change, error]), witnesses))
        wanted &= ~cells
        if not wanted.any():
            return


def _shows(shot: FrameState, places: Samples) -> Bytes:
    return cv2.threshold(
        sample(shot.usable, places, cv2.BORDER_CONSTANT), 254, 255, cv2.THRESH_BINARY
    )[1]


def _inward(values: Samples, known: Bytes) -> Samples:
    """Smooth values from the known cells, everywhere; worked out at a quarter of the size."""
    size = max(known.shape[1] // 4, 2), max(known.shape[0] // 4, 2)
    weights = known.astype(np.float32) / 255
    sums, shares = (
        cv2.resize(cv2.blur(field, (4, 4)), size)
        for field in (values * weights[..., None], weights)
    )
    return resized(spread(sums / (shares[..., None] + 1e-6), 0.4 * shares), known.shape)


def _read(shot: FrameState, region: Box, grid: tuple[int, ...], sources: list[_Source]) -> Recovery:
    """Blend the sources at full size, each by the inverse square of its expected error."""
    frame = shot.view.frame
    scale = np.array([frame.shape[1] / grid[1], frame.shape[0] / grid[0]], np.float32)

    def enlarged(box: Box) -> Box:
        (left, top), (right, bottom) = (
            np.rint(np.array([box[:2], np.add(box[:2], box[2:])]) * scale).astype(int).tolist()
        )
        return Box(left, top, max(right - left, 1), max(bottom - top, 1))

    def placed(cells: Bytes) -> tuple[Box, Box]:
        """Around these cells: in the region, and on the grid."""
        part = Box.around(cells).grown(1, cells.shape)
        return part, part._replace(left=part.left + region.left, top=part.top + region.top)

    every = np.bitwise_or.reduce([source.cells for source in sources])
    whole = enlarged(placed(every)[1]).grown(1, frame.shape)
    colours = np.zeros((whole.height, whole.width, 3), np.uint8)
    total = np.zeros(colours.shape[:2], np.float32)
    for source in sources:
        part, on_grid = placed(source.cells)
        box = enlarged(on_grid).grown(0, frame.shape)
        if not box.width or not box.height:
            continue
        shape = box.height, box.width
        shift = (source.places[part.slices] - coordinates(*grid)[on_grid.slices]) * scale
        places = resized(shift, shape) + coordinates(*frame.shape[:2])[box.slices]
        correction = source.correction[part.slices]
        offset = resized(correction[..., :3].round().astype(np.int16), shape)
        pixels = cv2.add(sample(source.shot.view.frame, places), offset, dtype=cv2.CV_8U)
        trust = (source.cells[part.slices] > 0) * (TRUSTED_ERROR / correction[..., 3]) ** 2
        weight = resized(trust.astype(np.float32), shape)
        # The grid is coarse, so the source's own holes are checked again, pixel by pixel.
        weight *= cv2.remap(source.shot.holes, places, None, cv2.INTER_LINEAR, borderValue=255) == 0
        at = box.within(whole).slices
        colours[at] = cv2.blendLinear(colours[at], pixels, total[at], weight)
        total[at] += weight
    total += (TRUSTED_ERROR / _UNSEEN) ** 2
    return Recovery(whole, colours, np.divide(TRUSTED_ERROR, np.sqrt(total, total), total))
