"""How the street itself moves, also behind objects, from the flow around them.

A camera that drives forward sees each point move away from the epipole, the faster the nearer it
is. Nearness is linear in the image on a plane, so the flow is fitted as a small rotation plus a
road plane, a facade on either side and a far wall. That needs no calibration. What the fit leaves
over is interpolated into the holes, as nearness where it points along the epipolar line.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.stages.fields import coordinates, grow, resized, sample, spread
from mfn_pipeline.stages.motion.flow import Flow

Epipole = tuple[float, float]
"""From the image's centre, in image heights."""

_POINTS = 500
_KERB_SLOPE = 2.0
_FIRST_EPIPOLES = [(x, y) for x in (-0.1, 0.0, 0.1) for y in (-0.1, -0.05, 0.0, 0.05, 0.1)]
_NUDGES = [(0.0, 0.0), (-0.04, 0.0), (0.04, 0.0), (0.0, -0.015), (0.0, 0.015)]
_EPIPOLE_RANGE = 0.25
_TOLERANCES = (2.5, 1.2, 0.6, 0.6)
"""In grid cells, for each round of the robust fit."""
_OUTLIER = 3.0


@dataclass(frozen=True)
class BackgroundMotion:
    """Shifts on the grid, from the later frame to the earlier one and the other way."""

    back: Samples
    forth: Samples
    epipole: Epipole


def fit_street(
    flow: Flow, holes: Bytes, earlier_holes: Bytes, last: Epipole | None
) -> BackgroundMotion:
    cells = coordinates(*holes.shape)
    landed = sample(~grow(earlier_holes, 2), cells + flow.shift, cv2.BORDER_CONSTANT) == 255
    weights = (flow.confidence * (landed & (grow(holes, 2) == 0)))[::2, ::2]
    shift = flow.shift[::2, ::2]
    places = (cells[::2, ::2] - np.array(holes.shape[::-1], np.float32) / 2) / len(holes)
    epipole, coefficients = _fit(places.reshape(-1, 2), shift.reshape(-1, 2), weights.ravel(), last)

    rays = places - np.array(epipole, np.float32)
    model = np.dstack([np.tensordot(coefficients, axis, 1) for axis in _basis(rays)])
    residual = shift - model
    nearness = _dot(residual, rays) / (_dot(rays, rays) + 0.05**2)
    weights = weights / (1 + _dot(residual, residual)[..., 0] / _OUTLIER**2)
    rest = spread(np.dstack([nearness, residual - nearness * rays]), weights)
    back = model + rest[..., :1] * rays + rest[..., 1:]
    forth = -back
    for _ in range(4):
        forth = -sample(back, coordinates(*back.shape[:2]) + forth / 2)
    return BackgroundMotion(resized(back, holes.shape), resized(forth, holes.shape), epipole)


def _dot(first: Samples, second: Samples) -> Samples:
    product = first * second
    return np.asarray(product[..., :1] + product[..., 1:])


def _basis(rays: Samples) -> tuple[Samples, Samples]:
    """What each of nine coefficients adds to the shift in x, and in y."""
    x, y = rays[..., 0], rays[..., 1]
    one, zero, road = np.ones_like(x), np.zeros_like(x), np.maximum(y, 0)
    planes = [road, *(np.maximum(side - _KERB_SLOPE * road, 0) for side in (-x, x)), one]
    across = [one, zero, -y, x * x, road, *(x * plane for plane in planes)]
    down = [zero, one, x, x * y, zero, *(y * plane for plane in planes)]
    return np.stack(across), np.stack(down)


def _fit(
    places: Samples, shifts: Samples, weights: Samples, last: Epipole | None
) -> tuple[Epipole, Samples]:
    """Try epipoles near the last one, all at once, and keep the one that explains most points."""
    shares = np.cumsum(weights + 1e-9, dtype=float)
    chosen = np.searchsorted(shares, (np.arange(_POINTS) + 0.5) / _POINTS * shares[-1])
    tried = np.add(last, _NUDGES) if last else np.array(_FIRST_EPIPOLES)
    tried = tried.clip(-_EPIPOLE_RANGE, _EPIPOLE_RANGE)
    design = np.concatenate(_basis(places[chosen] - tried[:, None]), -1).transpose(1, 0, 2)
    wanted, trust = shifts[chosen].T.ravel(), np.ones((len(tried), _POINTS))
    for tolerance in _TOLERANCES:
        weighted = design * np.tile(trust, 2)[:, None]
        normal = weighted @ design.transpose(0, 2, 1) + 1e-3 * np.eye(design.shape[1])
        coefficients = np.linalg.solve(normal, (weighted @ wanted)[..., None])
        misses = (coefficients.transpose(0, 2, 1) @ design - wanted).reshape(-1, 2, _POINTS)
        trust = 1 / (1 + (misses**2).sum(1) / tolerance**2)
    best = trust.sum(1).argmax()
    return (tried[best, 0], tried[best, 1]), coefficients[best, :, 0].astype(np.float32)


def rides_along(colour: Bytes, earlier: Bytes, street: BackgroundMotion) -> Bytes:
    """Cells that stand still in the image while the street moves: a bonnet, for one."""
    now, before = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (colour, earlier))
    moved = sample(before, coordinates(*now.shape) + street.back)
    still, moving = (cv2.blur(cv2.absdiff(now, other), (7, 7)) for other in (before, moved))
    found = (moving > 3 * still.astype(int) + 3) & (np.abs(street.back[..., 1]) > 1.5)
    return grow(found * np.uint8(255), 3)
