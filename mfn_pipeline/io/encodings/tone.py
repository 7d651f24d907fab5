"""Samples of any depth as the 8-bit levels that the networks know, and back.

A 16-bit frame may use 10 to 16 of its bits, be linear, sit on a black level, and hold a lamp or
register rows far brighter than the street. Each would leave the street a few levels.
"""

from collections.abc import Callable

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Floats, Samples

_SAMPLED = 64
"""Rows and columns."""
_FEWEST = 1024
"""A frame of fewer samples is only scaled by its bits."""
_NEAR_ZERO = 8
_QUANTILES = np.linspace(0.002, 0.998, 33)
_WIDEST_SHARE = 1 / 5
"""Of the levels, between one quantile and the next. The gap up to a lamp gets no more."""
_MID_GREY, _STRONGEST_GAMMA = 0.33, 2.4
_LEVELS = np.linspace(0, 1, 256)


def to_levels(
    samples: Samples, colours: int, white: int | None = None
) -> tuple[Bytes, Callable[[Bytes], Samples]]:
    """Of HxWxC samples, whose first `colours` channels count. `white` is the format's limit."""
    if samples.itemsize == 1 and white in (None, 255):
        return samples, lambda levels: levels
    ranked = _ranked(samples[..., :colours])
    top = white or (1 << max(int(ranked[int(0.995 * (len(ranked) - 1))]).bit_length(), 8)) - 1
    values = _LEVELS * top
    native = np.ascontiguousarray(samples, samples.dtype.newbyteorder("="))
    if samples.itemsize == 2 and (weight := _poor_exposure(ranked, top)):
        # Blended as levels, so that a slow change of the scene is a slow change of the curve.
        curve = _curve(ranked)
        knots = np.union1d(values, curve)
        own = np.interp(knots, curve, _LEVELS)
        values = np.interp(_LEVELS, weight * own + (1 - weight) * np.minimum(knots / top, 1), knots)
        values[0], values[-1] = 2 * values[1] - values[2], 2 * values[-2] - values[-3]
        values = values.clip(0, white or 65535)
        levels = _look_up(native, values)
    else:
        levels = cv2.convertScaleAbs(native, alpha=255 / top)
    table = values.round().astype(native.dtype)
    return levels, lambda levels: table[levels]


def _ranked(samples: Samples) -> Samples:
    """A sorted sample, clear of the borders where sensors put their registers."""
    height, width = samples.shape[:2]
    # Odd steps meet every colour of a Bayer cell.
    rows, columns = (slice(n // 32, n - n // 32, n // _SAMPLED | 1) for n in (height, width))
    return np.sort(samples[rows, columns].astype(np.int32), axis=None)


def _without_border(ranked: Samples) -> Samples:
    """Zeros far below all other samples are the border of a rectified frame, and not its black."""
    lit = ranked[np.searchsorted(ranked, 1) :]
    return lit if len(lit) and lit[len(lit) // 100] > _NEAR_ZERO else ranked


def _poor_exposure(ranked: Samples, top: int) -> float:
    """0 where plain scaling shows an ordinary picture, and up to 1 for a dark or pale one."""
    lit = _without_border(ranked)
    if len(ranked) < _FEWEST or lit[0] == lit[-1]:
        return 0
    black, low, median, high = lit[(np.array([0.002, 0.1, 0.5, 0.9]) * len(lit)).astype(int)] / top
    faults = (0.25 - (median - black)) / 0.05, (black - 0.1) / 0.05, (0.2 - (high - low)) / 0.05
    return float(np.clip(max(faults), 0, 1))


def _curve(ranked: Samples) -> Floats:
    """The sample value of each level: black removed, gaps closed, and the median at mid-grey."""
    lit = _without_border(ranked)
    knots = np.unique(lit[(_QUANTILES * len(lit)).astype(int)]).astype(float)
    # A frame of nothing but noise is not stretched without limit.
    if (least := knots[0] + max(32, knots[0] / 32)) > knots[-1]:
        knots = np.append(knots, least)
    shares = np.diff(knots)
    for _ in range(40):
        shares = np.minimum(shares, shares.sum() * max(_WIDEST_SHARE, 2 / len(shares)))
    positions = np.append(0, shares.cumsum()) / shares.sum()
    median = np.clip(np.interp(lit[len(lit) // 2], knots, positions), 1e-3, _MID_GREY)
    gamma = min(np.log(median) / np.log(_MID_GREY), _STRONGEST_GAMMA)
    curve: Floats = np.interp(_LEVELS**gamma, positions, knots)
    return curve


def _look_up(samples: Samples, values: Floats) -> Bytes:
    """The nearest level to each sample."""
    bounds = np.ceil((values[1:] + values[:-1]) / 2).astype(int)
    table = np.repeat(np.arange(256, dtype=np.uint8), np.diff(bounds, prepend=0, append=65536))
    try:
        return cv2.LUT(samples, table)
    except cv2.error:  # Older releases of OpenCV look up bytes only.
        return table.take(samples)
