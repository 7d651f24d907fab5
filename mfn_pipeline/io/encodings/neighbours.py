"""How samples resemble their neighbours, which shows how a buffer is really laid out."""

from typing import NamedTuple

import cv2
import numpy as np

from mfn_pipeline.arrays import Floats, Samples

_SAMPLED_ROWS = 16
_BLOCK = 16
"""Pairs of samples that are averaged, so that noise does not pass for a pattern."""


def some_rows(rows: Samples, down: int = 0) -> Samples:
    """A few rows from all over, clear of a sensor's register rows; or those `down` below them."""
    margin = len(rows) // 32
    chosen = np.linspace(margin, max(len(rows) - 3 - margin, 0), _SAMPLED_ROWS).astype(int)
    picked: Samples = rows[np.minimum(chosen + down, len(rows) - 1)]
    return picked.astype(picked.dtype.newbyteorder("="), copy=False)


def distance(first: Samples, second: Samples) -> float:
    """The mean absolute difference."""
    return cv2.norm(first, second, cv2.NORM_L1) / first.size if first.size else 0.0


def roughness(rows: Samples, lag: int) -> float:
    """The mean absolute difference of samples that are `lag` apart in a row."""
    return distance(rows[:, lag:], rows[:, :-lag])


class Lane(NamedTuple):
    """Of samples that are either luma, or U and V by turns."""

    alternation: float
    """How far even samples stay apart from odd ones: U from V, and nothing in luma."""
    contrast: float
    level: float

    @property
    def luma_likeness(self) -> float:
        """Contrast alone would mislead, since under red or blue light chroma has more of it."""
        return (self.contrast + 0.5) / (self.alternation + 0.5)


def describe_lane(rows: Samples) -> Lane:
    """The rows need more than `2 * _BLOCK` samples."""
    used = (rows.shape[1] - 1) // (2 * _BLOCK) * 2 * _BLOCK
    weights = np.zeros((2 * _BLOCK, 2), np.float32)
    weights[:, 0], weights[::2, 1], weights[1::2, 1] = 0.5 / _BLOCK, 1 / _BLOCK, -1 / _BLOCK
    values = rows.astype(np.float32)
    first, second = (values[:, at : at + used].reshape(-1, 2 * _BLOCK) @ weights for at in (0, 1))
    # One sample on, an alternation changes its sign and a slope does not.
    alternation = np.abs(first[:, 1] - second[:, 1]).mean() / 2
    return Lane(float(alternation), float(first[:, 0].std()), float(first[:, 0].mean()))


def edge_correlation(strips: Samples, period: int) -> Floats:
    """By lag, from 1 at lag 0. A picture's edges recur one row on, so it peaks at the row length.

    Each row of `strips` is a run of consecutive samples, with `period` of them to a pixel.
    """
    values = strips.astype(np.float32)
    edges = values[:, period:] - values[:, :-period]
    edges = np.sign(edges) * np.sqrt(np.abs(edges))  # So that a few strong ones do not decide.
    edges -= edges.mean()
    count = edges.shape[1]
    size = cv2.getOptimalDFTSize(count + count // 2)
    power = (np.abs(np.fft.rfft(edges, size)) ** 2).sum(axis=0)
    sums = np.fft.irfft(power, size)[: count // 2] / np.arange(count, count - count // 2, -1)
    correlation: Floats = sums / (sums[0] or 1)
    return correlation
