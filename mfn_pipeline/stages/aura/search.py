"""Random masks, an importance map, percentile candidates, and the best of them (equations 6 to 11).

Every mask here is an addition to the detector's, with 255 where a pixel is removed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from mfn_pipeline.arrays import Mask, Samples
from mfn_pipeline.engines.graph import MOST_BATCH
from mfn_pipeline.stages.aura.departures import Departure
from mfn_pipeline.stages.aura.judge import Judge
from mfn_pipeline.stages.aura.scene import Scene, overlapping
from mfn_pipeline.stages.aura.traces import Traces
from mfn_pipeline.stages.detect.detector import Detector
from mfn_pipeline.stages.grid import grow, mask_of
from mfn_pipeline.stages.inpaint.filler import Filler


@dataclass(frozen=True)
class Effort:
    samples: int
    candidates: int
    objects: int
    """The most that are searched in one frame."""
    departures: Departure = Departure.NONE
    takes_rims: bool = False
    """Whether `shadow_rims` are added in every frame."""


EFFORTS = {
    "budget": Effort(2, 2, 2, ~Departure.NONE, takes_rims=True),
    "paper": Effort(2000, 20, 1000),
}


_MOST_PERCENT = 20
"""The paper's p."""
_LEAST_TRACE = 0.002
"""As a share of the tile. With less, an aimed search is not worth starting."""


@dataclass(frozen=True)
class SearchResult:
    importance: Samples
    """Above zero where removing a pixel helps."""
    candidates: list[Mask]
    choice: Mask
    """What to add to the detector's mask."""
    evaluations: int
    """How many tiles MFN filled."""


def search(
    scene: Scene, effort: Effort, filler: Filler, detector: Detector, warm: Mask | None = None
) -> SearchResult:
    """Seeded, so that the same scene gives the same mask. `warm` is the last keyframe's choice."""
    departures, traces, nothing = effort.departures, Traces(scene), np.zeros_like(scene.holes)
    free, random = ~scene.holes, np.random.default_rng(0)
    draw = partial(_rectangles, len(free), random)
    if Departure.AIMED_PATCHES in departures:
        if cv2.mean(traces.odds * (free > 0))[0] < _LEAST_TRACE:
            return SearchResult(nothing.astype(np.float32), [], nothing, 0)
        draw = partial(_grown_traces, traces.odds, random)
    if Departure.PAINT_GUARD in departures:
        free &= ~traces.paint()
    judge = Judge(traces, scene, departures, filler, detector)
    importance = _importance(judge, lambda: draw() & free, effort)
    options = candidates = _candidates(importance, free, effort)
    if Departure.OPTIONAL_GROWTH in departures:
        options = [nothing, *candidates] + ([] if warm is None else [warm & free])
    best = options[np.argmax([score.sum() for score in judge(options)])]
    return SearchResult(importance, candidates, overlapping(best, scene), judge.tiles)


def _importance(judge: Judge, draw: Callable[[], Mask], effort: Effort) -> Samples:
    """Equation 7: a pixel's mean score over the samples that remove it.

    Whole scores are given less their mean, which changes no rank.
    """
    is_local = Departure.LOCAL_CREDIT in effort.departures
    totals, counts, scores = np.zeros(()), np.zeros(()), []
    for done in range(0, effort.samples, MOST_BATCH):
        masks = [draw() for _ in range(min(MOST_BATCH, effort.samples - done))]
        for mask, score in zip(masks, judge(masks), strict=True):
            scores.append(score.sum(dtype=float))
            totals = totals + (mask > 0) * (cv2.blur(score, (5, 5)) if is_local else scores[-1])
            counts = counts + (mask > 0)
    neutral = 0 if is_local else np.mean(scores)
    importance: Samples = (totals - neutral * counts) / np.maximum(counts, 1)
    return importance.astype(np.float32)


def _candidates(importance: Samples, free: Mask, effort: Effort) -> list[Mask]:
    """Equations 8 to 10: the most important pixels, in steps of up to a fifth of the tile."""
    ranked = np.sort(importance[free > 0])[::-1]
    most = min(importance.size * _MOST_PERCENT / 100, len(ranked))
    if Departure.OPTIONAL_GROWTH in effort.departures:
        most = min(most, int((ranked > 0).sum()))
    sizes = {round(most * (step + 1) / effort.candidates) for step in range(effort.candidates)}
    return [
        mask_of(importance >= (ranked[size - 1] if size else np.inf)) & free
        for size in sorted(sizes)
    ]


def _rectangles(side: int, random: np.random.Generator) -> Mask:
    """Of random number, size and place. The paper's text gives no more of its sampler."""
    mask = np.zeros((side, side), np.uint8)
    for _ in range(random.integers(4, 20)):
        x, y = random.integers(side, size=2).tolist()
        across, down = random.integers(side // 32, side // 8, 2, endpoint=True).tolist()
        cv2.rectangle(mask, (x - across, y - down), (x + across, y + down), 255, -1)
    return mask


def _grown_traces(odds: Samples, random: np.random.Generator) -> Mask:
    """Whole traces, since MFN would fill a part of a shadow with more shadow."""
    return grow(mask_of(odds > random.uniform(0.2, 0.8)), int(random.integers(1, 4)))
