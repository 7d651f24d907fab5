"""Real grain for a fill: fine detail is copied from the known patches that look most like it.

MFN gives colours and edges at the size of its tile. This is contextual residual aggregation (Yi et
al.) with one source for each cell, since an average of several would be smooth again.
"""

from functools import cache
from itertools import cycle

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.tiles import Box, shrink

_GRID, _CELL = 32, 2
"""Tiles are compared on a grid of this side, in cells of this many of its points."""
_PLACES = _GRID - _CELL + 1
_ROW_COST, _COLUMN_COST = 40.0, 2.0
"""A street's grain changes with the row, much more than along it."""
_MARK_COST = 20.0
"""A lane mark or a pole is no texture: its copy would be a ghost."""
_CHANCE = 2.0
"""Costs are scaled at random by up to this much, so that no patch is repeated side by side."""
_MOST_LEVELS, _FAINT, _FEW = 30, 20, 3
"""A patch is faded to at most this contrast; and towards faint, if it has more than few copies."""
_GRAINS_PER_SIDE = 70
"""What is finer than the frame's short side over this is texture."""
_FLIPS = (None, 1, -1, None, 0, 1, 0)


@cache
def _tables() -> tuple[Samples, Samples]:
    """For each cell and place: the cost of their distance, and the random factor."""
    cells = np.indices((_GRID // _CELL,) * 2).reshape(2, -1, 1) * _CELL
    rows, columns = cells - np.indices((_PLACES, _PLACES)).reshape(2, 1, -1)
    distance = _ROW_COST * rows**2 + _COLUMN_COST * columns**2 + 1000
    chance = np.random.default_rng(0).uniform(1, _CHANCE, rows.shape)
    return distance.astype(np.float32), chance.astype(np.float32)


def _on_grid(image: Bytes) -> Samples:
    return cv2.resize(image, (_GRID, _GRID), interpolation=cv2.INTER_AREA)


def _by_place(grid: Samples) -> Samples:
    """The greatest value under a cell at each place."""
    return cv2.dilate(grid, np.ones((_CELL, _CELL)), anchor=(0, 0))[:_PLACES, :_PLACES]


def _matches(painted: Bytes, hole: Bytes, barred: Bytes) -> tuple[Samples, Samples]:
    """Each cell that touches the hole, and the best place that is not barred: Nx2, on the grid."""
    touched, closed = (_by_place(_on_grid((m > 0) * np.uint8(255))) for m in (hole, hole | barred))
    cells, places = np.flatnonzero(touched[::_CELL, ::_CELL]), np.flatnonzero(closed == 0)
    if not len(cells) or not len(places):
        return np.zeros((0, 2)), np.zeros((0, 2))
    grey = cv2.cvtColor(painted, cv2.COLOR_BGR2GRAY)
    contrast = _on_grid(cv2.absdiff(grey, cv2.blur(grey, (7, 7)))).astype(np.float32)
    marks = (_by_place(contrast) + _by_place(-contrast)).ravel()[places] ** 2
    padded = cv2.copyMakeBorder(_on_grid(painted), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    looks = sliding_window_view(padded.astype(np.float32), (_CELL + 2, _CELL + 2, 3))
    wanted = looks[::_CELL, ::_CELL].reshape((_GRID // _CELL) ** 2, -1)[cells]
    offered = looks.reshape(touched.size, -1)[places]
    costs = (offered**2).sum(1) + _MARK_COST * marks - 2 * wanted @ offered.T
    distance, chance = (table.take(cells, 0).take(places, 1) for table in _tables())
    costs += (wanted**2).sum(1)[:, None]
    costs += distance
    best = places[np.multiply(costs, chance, costs).argmin(1)]
    return _CELL * np.c_[divmod(cells, _GRID // _CELL)], np.c_[divmod(best, _PLACES)]


def add_grain(
    enlarged: Bytes, real: Bytes, barred: Bytes, hole: Bytes, painted: Bytes, side: int
) -> list[Box]:
    """To a window's fill, from its pixels outside `barred`. Returns where it was taken.

    `hole` is the part of the `painted` tile that needs grain, and `side` the frame's short one.
    """
    cells, places = _matches(painted, hole, shrink(barred, hole.shape[::-1]))
    scale = np.divide(barred.shape, _GRID)
    starts, span = (cells * scale).astype(int), np.ceil(_CELL * scale).astype(int)
    spans = ((cells + _CELL) * scale).astype(int) - starts
    sources = np.minimum(places * scale, barred.shape - span).astype(int)
    copies, (height, width) = np.hstack([starts, sources, spans]).tolist(), span.tolist()
    grains: dict[Box, Bytes | None] = {}
    for (y, x, v, u, rows, columns), most, flip in zip(copies, _limits(places), cycle(_FLIPS)):
        if (source := Box(u, v, width, height)) not in grains:
            is_free = not cv2.countNonZero(barred[source.slices])
            grains[source] = _grain(real[source.slices], most, side) if is_free else None
        if rows * columns and (grain := grains[source]) is not None:
            target, grain = enlarged[y : y + rows, x : x + columns], grain[:rows, :columns]
            cv2.addWeighted(
                target, 1, grain if flip is None else cv2.flip(grain, flip), 1, -128, target
            )
    return [source for source, grain in grains.items() if grain is not None]


def _grain(patch: Bytes, most: float, side: int) -> Bytes:
    """Its fine detail around 128, with a contrast of at `most` so many levels."""
    coarse = cv2.blur(patch, (side // _GRAINS_PER_SIDE | 1,) * 2)
    gain = most / max(cv2.norm(patch, coarse, cv2.NORM_INF), most)
    return cv2.addWeighted(patch, gain, coarse, -gain, 128)


def _limits(places: Samples) -> list[float]:
    """The contrast that each copy may have. Many bold copies of one spot would be a pattern."""
    copies = (np.abs(places[:, None] - places).max(2) < _CELL).sum(1)
    limits: list[float] = np.maximum(
        _MOST_LEVELS * np.minimum(_FEW / copies, 1) ** 0.5, _FAINT
    ).tolist()
    return limits
