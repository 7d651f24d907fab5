"""Which part of a frame each fixed-size tile shows. Training uses the same geometry."""

from typing import NamedTuple

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_CONTEXT = 0.35
_MOST_STRETCH = 2.5


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, mask: Bytes) -> "Box":
        """Around all that is not zero. OpenCV 4.8's `boundingRect` can leave some of it out."""
        rows = mask.max(1).nonzero()[0].tolist()
        if not rows:
            return cls(0, 0, 0, 0)
        columns = mask[rows[0] : rows[-1] + 1].max(0).nonzero()[0].tolist()
        return cls(columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0])

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def holds(self, other: "Box") -> bool:
        return all(
            ours.start <= theirs.start and theirs.stop <= ours.stop
            for ours, theirs in zip(self.slices, other.slices, strict=True)
        )

    def joined(self, other: "Box") -> "Box":
        """The least box that holds both. An empty box adds nothing."""
        if not (self.width and other.width):
            return self if self.width else other
        left, top = min(self.left, other.left), min(self.top, other.top)
        right = max(self.left + self.width, other.left + other.width)
        bottom = max(self.top + self.height, other.top + other.height)
        return Box(left, top, right - left, bottom - top)

    def meets(self, other: "Box") -> bool:
        left, top, width, height = self
        return -other.width < other.left - left < width and -other.height < other.top - top < height

    def iou(self, other: "Box") -> float:
        across = min(self.left + self.width, other.left + other.width) - max(self.left, other.left)
        down = min(self.top + self.height, other.top + other.height) - max(self.top, other.top)
        shared = max(across, 0) * max(down, 0)
        return shared / (self.width * self.height + other.width * other.height - shared)

    def moved(self, across: int, down: int) -> "Box":
        return Box(self.left + across, self.top + down, self.width, self.height)

    def within(self, outer: "Box") -> "Box":
        """This box, measured from the corner of another."""
        return self.moved(-outer.left, -outer.top)

    def grown(self, by: int, shape: tuple[int, ...]) -> "Box":
        """This box with `by` pixels more on each side, cut to a frame of `shape`."""
        left, top = max(self.left - by, 0), max(self.top - by, 0)
        right = min(self.left + self.width + by, shape[1])
        return Box(left, top, right - left, min(self.top + self.height + by, shape[0]) - top)

    def pieces(self, shape: tuple[int, ...], wraps: bool) -> list["Box"]:
        """What lies in a frame of `shape`. If that `wraps`, an overhang is at its other end."""
        first = self._replace(left=self.left % shape[1]) if wraps else self
        copies = (first, first.moved(-shape[1], 0)) if wraps else (first,)
        return [box.grown(0, shape) for box in copies if box.meets(Box(0, 0, shape[1], shape[0]))]


def cut_around(image: Bytes, box: Box) -> Bytes:
    """The box's pixels. Past the left or right edge, they come from the other end."""
    rows = image[box.slices[0]]
    return np.asarray(rows.take(box.left + np.arange(box.width), 1, mode="wrap"))


def boxes_of(mask: Bytes) -> list[Box]:
    """Around each connected part of a mask, largest first."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return sorted((Box(*cv2.boundingRect(c)) for c in contours), key=lambda b: -b.width * b.height)


def window_around(hole: Box, shape: tuple[int, ...], tile: int) -> Box:
    """The hole with context on every side, shifted to lie inside the frame."""
    context = 2 * _CONTEXT * (hole.width * hole.height) ** 0.5
    least = max(tile, (max(hole.width, hole.height) + context) / _MOST_STRETCH)

    def span(start: int, length: int, limit: int) -> tuple[int, int]:
        size = min(round(max(length + context, least)), limit)
        return min(max(start - (size - length) // 2, 0), limit - size), size

    left, width = span(hole.left, hole.width, shape[1])
    top, height = span(hole.top, hole.height, shape[0])
    return Box(left, top, width, height)


def shrink(image: Bytes, size: tuple[int, int]) -> Bytes:
    """Resize without aliasing. Exact halving is many times faster than general area averaging."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size)


def adjusted(image: Bytes, change: Bytes) -> Bytes:
    """The image plus a change in which 128 means none. `addWeighted` takes thrice as long."""
    none = np.full_like(change, 128)
    return cv2.subtract(cv2.add(image, cv2.subtract(change, none)), cv2.subtract(none, change))


def turned(image: Bytes, degrees: int) -> Bytes:
    """Rotate clockwise by a multiple of 90 degrees."""
    return cv2.rotate(image, _TURNS[degrees % 360]) if degrees % 360 else image


def to_tile(image: Bytes, hole: Bytes, tile: int) -> Bytes:
    """Scale a window and its 0/255 mask to BGR plus hole. What a hole touches is a hole.

    Hole pixels are zeroed before scaling, so nothing under them can reach the network.
    """
    blanked = cv2.copyTo(image, ~hole, np.zeros_like(image))
    return np.dstack([shrink(blanked, (tile, tile)), shrink(hole, (tile, tile))])
