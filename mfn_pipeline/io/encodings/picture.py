"""A frame in its own encoding: seen as BGR bytes, and changed only inside holes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings.tone import to_levels
from mfn_pipeline.lens import Lens
from mfn_pipeline.sphere import Coverage
from mfn_pipeline.tiles import Box

MOST_PIXELS = 16384 * 8192

_FROM_BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_TO_BGR = {"rgb": cv2.COLOR_RGB2BGR, "rgba": cv2.COLOR_RGBA2BGR, "bgra": cv2.COLOR_BGRA2BGR}
_BT601 = np.array([[0.114, 0.587, 0.299], [0.5, -0.331264, -0.168736], [-0.081312, -0.418688, 0.5]])


def check_size(width: int, height: int) -> None:
    """Called on a header's claim, before anything is allocated for it."""
    if not 0 < width * height <= MOST_PIXELS:
        raise FrameError(f"{width}x{height} is empty, or past the limit of {MOST_PIXELS:,} pixels")


class Plane(NamedTuple):
    """A writable view of one channel's samples, and the pixels that they stand at."""

    samples: Samples
    channel: int
    step: tuple[int, int] = (1, 1)
    start: tuple[int, int] = (0, 0)


@dataclass
class Picture:
    bgr: Bytes
    planes: Sequence[Plane]
    from_bgr: Callable[[Bytes], Samples]
    """Converts to the HxWxC channels that the planes index."""
    alpha: Samples | None = None
    rotation: int = 0
    """The clockwise turn that the file itself asks for."""
    blanked: bool = False
    """Whether the frame came with data in its padding, which `bgr` does not show."""
    coverage: Coverage = None
    lens: Lens | None = None

    @property
    def cell(self) -> tuple[int, int]:
        return max(plane.step for plane in self.planes)

    def paint(self, cleaned: Bytes, holes: Bytes) -> None:
        """Write the holes, which are whole cells, into the planes."""
        box = Box.around(holes)
        if not box.width:
            return
        colours, inside = self.from_bgr(cleaned[box.slices]), holes[box.slices] > 0
        for samples, channel, (down, across), (row, column) in self.planes:
            own = slice(row, None, down), slice(column, None, across)
            rows, columns = inside[own].shape
            target = samples[box.top // down :, box.left // across :][:rows, :columns]
            # The last cell of a packed row of odd width may lack a sample.
            fits = slice(None), slice(target.shape[1])
            np.copyto(target, colours[own][fits][..., channel], where=inside[own][fits])
        if self.alpha is not None:  # It could hold a silhouette.
            self.alpha[holes > 0] = self.alpha.max(where=holes == 0, initial=0)


def interleaved(samples: Samples, order: str, white: int | None = None) -> Picture:
    """HxWxC samples whose channels are `mono`, `rgb` or `bgr`, and then perhaps alpha, `a`.

    `white` is the largest value that the format allows, if its words could hold more.
    """
    if order.startswith("mono"):
        levels, restore = to_levels(samples[..., :1], 1, white)
        return Picture(
            cv2.cvtColor(levels, cv2.COLOR_GRAY2BGR),
            [Plane(samples[..., 0], 0)],
            lambda bgr: restore(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)[..., None]),
            samples[..., 1] if "a" in order else None,
        )
    levels, restore = to_levels(samples, 3, white)
    planes = [Plane(samples[..., order.index(name)], channel) for channel, name in enumerate("bgr")]
    bgr = levels if order == "bgr" else cv2.cvtColor(levels, _TO_BGR[order])
    return Picture(bgr, planes, restore, samples[..., 3] if "a" in order else None)


def bayer(samples: Samples, pattern: str, white: int | None = None) -> Picture:
    levels, restore = to_levels(samples[..., None], 1, white)
    corners = [(0, 0), (0, 1), (1, 0), (1, 1)]
    planes = [
        Plane(samples[row::2, column::2], "bgr".index(name), (2, 2), (row, column))
        for name, (row, column) in zip(pattern, corners, strict=True)
    ]
    return Picture(cv2.cvtColor(levels, _FROM_BAYER[pattern]), planes, restore)


def yuv(
    samples: Sequence[Samples], step: tuple[int, int], full_range: bool = False, bits: int = 8
) -> Picture:
    """Y, U and V. BT.601 both ways, so that a fill matches its surroundings under any matrix."""
    gains = [[1.0]] * 3 if full_range else [[219 / 255], [224 / 255], [224 / 255]]
    forward = np.column_stack([_BT601 * gains, [0 if full_range else 16, 128, 128]])
    backward = np.linalg.inv(np.vstack([forward, [0, 0, 0, 1]]))[:3]
    luma, u, v = samples
    levels = samples if bits == 8 else [(plane >> (bits - 8)).astype(np.uint8) for plane in samples]
    chroma = (
        cv2.resize(plane, luma.shape[::-1], interpolation=cv2.INTER_NEAREST) for plane in levels[1:]
    )
    merged = cv2.merge([levels[0], *chroma])
    return Picture(
        cv2.transform(merged, backward, merged),
        [Plane(luma, 0), Plane(u, 1, step), Plane(v, 2, step)],
        lambda bgr: cv2.transform(bgr, forward).astype(luma.dtype, copy=False) << (bits - 8),
    )
