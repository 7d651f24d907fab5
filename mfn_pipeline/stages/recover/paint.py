"""Reading trusted pieces into a frame, at full size."""

from collections.abc import Sequence

import cv2
import numpy as np

from mfn_pipeline.arrays import Bgr, Mask, Samples
from mfn_pipeline.stages.grid import GRID_SIDE, mask_of, pixel_places, rescaled, resized, sample
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.stages.recover.pieces import Piece
from mfn_pipeline.tiles import Box, adjusted

_SLIVER = np.ones((3, 3), np.uint8)
"""A thinner strip of real pixels would only cut up the synthetic fill."""
_FADE = 5, 5


def paint(state: FrameState, pieces: Sequence[Piece], left: Mask) -> None:
    """Paint the pieces into the holes, and take them out of `left`.

    Where pieces overlap, each counts by the inverse of its error, and fades towards its own edge.
    """
    if not pieces:
        return
    whole, totals = ~state.covered, np.zeros(state.covered.shape, np.float32)
    for piece in pieces:
        whole[piece.cells.slices] |= piece.trusted
    whole = cv2.morphologyEx(whole, cv2.MORPH_OPEN, _SLIVER)
    for piece in pieces:
        at = piece.cells.slices
        trusted = piece.trusted & whole[at]
        if not (part := Box.around(trusted)).width:
            continue
        inside = cv2.blur(trusted | ~state.covered[at], _FADE) * np.float32(2 / 255) - 1
        weights = np.maximum(inside, 0.05) * (trusted > 0) / piece.error
        totals[at] += weights
        shares = np.divide(weights, totals[at], out=np.ones_like(weights), where=totals[at] > 0)
        _read(state, piece, part.grown(1, trusted.shape), trusted, shares, left=left)


def _read(
    state: FrameState, piece: Piece, part: Box, trusted: Mask, shares: Samples, *, left: Mask
) -> None:
    """The `part` of a piece's cells that holds what is `trusted`."""
    source, cells = piece.source, part.slices
    box = rescaled(part.moved(*piece.cells[:2]), state.grey.shape, state.shape)
    at, shape = box.slices, (box.height, box.width)
    places = pixel_places(piece.shifts[cells], box, state.shape)
    # Enlarged smoothly, its outline has no steps.
    shown: Mask = cv2.threshold(resized(trusted[cells], shape), 127, 255, cv2.THRESH_BINARY)[1]
    # One cell of far road can span many of the source's, so each pixel is checked again.
    on_grid = cv2.transform(places, _to_grid(state))
    shown &= ~mask_of(cv2.remap(source.barred, on_grid, None, cv2.INTER_NEAREST, borderValue=255))
    if any(source.kept[:2]):
        places = places - np.array(source.kept[:2], np.float32)
    shown &= ~mask_of(cv2.remap(source.holes, places, None, cv2.INTER_LINEAR, borderValue=255))
    offset = resized(cv2.convertScaleAbs(piece.offsets[cells].clip(-128, 127), beta=128), shape)
    pixels = adjusted(sample(source.frame.image, places), offset)
    image, holes = state.frame.image[at], state.holes[at]
    pixels = _meet(pixels, image, shown & ~holes, max(min(state.shape) // GRID_SIDE, 2))
    if shares[cells].min() < 1:
        # Only with what is recovered already: the rest of a hole still shows the object.
        weight = cv2.max(resized(shares[cells], shape), left[at] * np.float32(1 / 255))
        before = cv2.copyTo(image, ~left[at], np.zeros_like(pixels))
        pixels = cv2.blendLinear(pixels, before, weight, 1 - weight)
    taken: Mask = shown & holes
    cv2.copyTo(pixels, taken, image)
    left[at] &= ~taken


def _to_grid(state: FrameState) -> Samples:
    """The affine map from a pixel's place to its place on the grid."""
    down, across = np.divide(state.grey.shape, state.shape)
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]], np.float32)


def _meet(pixels: Bgr, image: Bgr, outside: Mask, reach: int) -> Bgr:
    """Fade what still differs just `outside` the hole into it, over `reach` pixels."""
    difference = cv2.subtract(image, pixels, np.zeros(pixels.shape, np.int16), outside, cv2.CV_16S)
    faded = cv2.blur(difference, (2 * reach + 1,) * 2)
    return cv2.addWeighted(pixels, 1, faded, 2, 0, dtype=cv2.CV_8U)
