"""Attention transfer with shared scores (equations 15 to 17)."""

from torch import Tensor

_SHARPNESS = 10.0
_EXCLUDED = 30.0


def attention_scores(features: Tensor, hole: Tensor) -> Tensor:
    """BxNxN weights from each cell to the known cells, by cosine similarity, in float32.

    Departures: similarities are multiplied by 10, without which their softmax is almost flat,
    and cells in the hole are no source. With no known cell, the weights are still finite.
    """
    cells = features.float().flatten(2)
    cells = cells * ((cells * cells).sum(1, keepdim=True) + 1e-4).rsqrt()
    similarity = _SHARPNESS * (cells.mT @ cells) - _EXCLUDED * hole.float().flatten(2)
    return similarity.softmax(2).to(features.dtype)


def transfer(scores: Tensor, features: Tensor, cells: int) -> Tensor:
    """Rebuild a square map of any scale from its own patches, on a grid of `cells` a side."""
    batch, width, side, _ = features.shape
    patch = side // cells
    patches = features.permute(0, 2, 3, 1).reshape(batch, cells, patch, cells, patch * width)
    moved = scores @ patches.transpose(2, 3).reshape(batch, cells * cells, -1)
    moved = moved.reshape(batch, cells, cells, patch, patch * width).transpose(2, 3)
    return moved.reshape(batch, side, side, width).permute(0, 3, 1, 2)
