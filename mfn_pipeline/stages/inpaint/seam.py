"""Hiding a fill's outline. Only the fill changes, since other pixels must stay as they are."""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bgr, Mask, Samples
from mfn_pipeline.tiles import Box, adjusted

_CELLS_PER_SIDE = 120
"""A step that lasts along the outline is spread over a few cells, of so many to the frame."""
_FINE, _FINE_GAIN = (5, 5), 2.7
"""What is left of it is spread over this Gaussian, with a gain that restores its height..."""
_FINE_SIDE = 540
"""...on a grid with at least so many points along the frame's short side."""


def hide_seam(image: Bgr, synthetic: Mask, box: Box) -> None:
    """Take the step across the outline out of the `synthetic` pixels in `box`."""
    inside = synthetic[box.slices]
    places, steps = _steps(image, synthetic, box)
    if not len(places):
        return
    cell = max(min(synthetic.shape) // _CELLS_PER_SIDE, 4)
    rows, columns = (-(-side // cell) for side in inside.shape)
    x, y = places.T
    cells = y * rows // box.height * columns + x * columns // box.width
    sums: Samples = np.dstack(
        [np.bincount(cells, layer, rows * columns) for layer in (*steps.T, None)]
    )
    sums = cv2.GaussianBlur(sums.reshape(rows, columns, 4).astype(np.float32), (9, 9), 0)
    # The added weight lets the change fade away from the outline.
    broad = sums[..., :3] / (sums[..., 3:] + 0.05 * cell)
    pitch = max(min(synthetic.shape) // _FINE_SIDE, 1)
    height, width = (-(-side // pitch) for side in inside.shape)
    fine: Bgr = np.full((height, width, 3), 128, np.uint8)
    rest = steps - broad.reshape(-1, 3)[cells]
    fine[y * height // box.height, x * width // box.width] = (rest + 128.5).clip(0, 255)
    fine = cv2.GaussianBlur(fine, _FINE, 0, borderType=cv2.BORDER_REPLICATE)
    change = cv2.resize(cv2.convertScaleAbs(broad.clip(-128, 127), beta=128), (width, height))
    change = cv2.addWeighted(change, 1, fine, _FINE_GAIN, -128 * _FINE_GAIN)
    cv2.copyTo(adjusted(image[box.slices], cv2.resize(change, box[2:])), inside, image[box.slices])


def _steps(image: Bgr, synthetic: Mask, box: Box) -> tuple[Samples, Samples]:
    """The outline's places in the box, and what the pixel outside each has more than it."""
    outlines, _ = cv2.findContours(synthetic[box.slices], cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    if not outlines:
        return np.zeros((0, 2)), np.zeros((0, 3))
    places = np.concatenate(outlines)[:, 0]
    # OpenCV keeps the inside on the left as it goes round.
    along = np.sign(np.roll(places, -1, 0) - np.roll(places, 1, 0))
    x, y = (places + box[:2]).T
    u, v = (x - along[:, 1]).clip(0, image.shape[1] - 1), (y + along[:, 0]).clip(0, len(image) - 1)
    is_edge = synthetic[v, u] == 0
    return places[is_edge], (image[v, u].astype(np.float32) - image[y, x])[is_edge]
