"""Where an object may reach beyond its mask: just beside it, and where other frames' masks do.

Only masks are compared, so this serves given masks too, whose content is never looked at.
"""

from functools import reduce
from itertools import product

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.stages.grid import grow
from mfn_pipeline.tiles import Box

_LEAST_MARGIN = 2
"""In grid cells."""
_MOST_MARGIN = 0.06
"""Of the frame's short side. A clipped piece that is thicker than this is held along the flow."""
_SAME_OBJECT = np.ones((5, 5), np.uint8)
"""Masks of two frames show one object if they touch, once they are grown by this."""
_MOST_GROWTH = 1.08
"""From one frame to the next."""
_TIE = 1.3
"""Places whose overhangs are within this factor cannot be told apart."""
_NEAR = 3
"""In frames."""


def surroundings(mask: Bytes, share: float) -> Bytes:
    """Each part of a mask, what it encloses, and a margin of `share` times the root of its area."""
    around = mask.copy()
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        margin = min(share * cv2.contourArea(contour) ** 0.5, _MOST_MARGIN * min(mask.shape))
        for thickness in (cv2.FILLED, 2 * max(round(margin), _LEAST_MARGIN)):
            cv2.drawContours(around, [contour], 0, 255, thickness)
    return around


def exchanged(first: Bytes, second: Bytes, steps: int) -> tuple[Bytes, Bytes]:
    """The other frame's objects, laid where each frame has them: on `first`, and on `second`.

    The frames are `steps` apart. If they are near, an object that only one of them has is laid
    where it is. If not, only those count that have kept their place, as a car ahead does.
    """
    on_first, on_second = np.zeros_like(first), np.zeros_like(second)
    either = cv2.dilate(cv2.max(first, second), _SAME_OBJECT)
    for contour in cv2.findContours(either, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        box = Box(*cv2.boundingRect(contour))
        box = box.grown(min(box[2:]) // 2, first.shape)
        at, group = box.slices, np.zeros((box.height, box.width), np.uint8)
        cv2.drawContours(group, [contour], 0, 255, cv2.FILLED, offset=(-box.left, -box.top))
        one, other = first[at] & group, second[at] & group
        if steps > 1 and _is_alike(one, other):
            continue
        if steps > _NEAR and 2 * cv2.countNonZero(one & other) < cv2.countNonZero(one | other):
            continue
        boxes = Box.around(one), Box.around(other)
        is_shared = boxes[0].width and boxes[1].width
        on_first[at] |= _laid(other, boxes[1], one, boxes[0], steps) if is_shared else other
        on_second[at] |= _laid(one, boxes[0], other, boxes[1], steps) if is_shared else one
    return on_first, on_second


def _is_alike(first: Bytes, second: Bytes) -> bool:
    """Whether each lies within the least margin of the other, which is barred in any case."""
    pairs = (first, second), (second, first)
    return not any(cv2.countNonZero(cv2.subtract(a, grow(b, _LEAST_MARGIN))) for a, b in pairs)


def _laid(mask: Bytes, source: Box, onto: Bytes, target: Box, steps: int) -> Bytes:
    """Where it overhangs least: in place, or flush with a corner. Near ties are all laid."""
    options = [(cv2.countNonZero(cv2.subtract(mask, onto)), mask)]
    if not options[0][0]:
        return mask
    # An object that comes nearer grows both ways, while a clipped one lacks a side.
    scale = max(target.width / source.width, target.height / source.height)
    scale = min(max(scale, _MOST_GROWTH**-steps), 1)
    width, height = (max(round(side * scale), 1) for side in source[2:])
    shape = cv2.resize(mask[source.slices], (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    lefts = {target.left, target.left + target.width - width}
    tops = {target.top, target.top + target.height - height}
    for left, top in product(lefts, tops):
        placed, canvas = Box(left, top, width, height), np.zeros_like(onto)
        visible = placed.grown(0, onto.shape)
        canvas[visible.slices] = shape[visible.within(placed).slices]
        covered = cv2.countNonZero(cv2.min(canvas, onto))
        options.append((cv2.countNonZero(shape) - covered, canvas))
    least = min(overhang for overhang, _ in options)
    return reduce(cv2.bitwise_or, (laid for overhang, laid in options if overhang <= _TIE * least))
