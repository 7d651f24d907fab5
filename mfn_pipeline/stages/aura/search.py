"""Random masks, an importance map, percentile candidates, and the best of them (section 3.2)."""

from dataclasses import dataclass

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.engines.graph import MOST_BATCH
from mfn_pipeline.stages.aura.judge import Judge, Scene, shadow_odds
from mfn_pipeline.stages.detect.detector import Detector
from mfn_pipeline.stages.inpaint.filler import Filler


@dataclass(frozen=True)
class Effort:
    samples: int
    candidates: int
    aimed: float
    """The share of patches that go where a shadow is likely; the rest go anywhere."""
    objects: int
    """The most that are searched in one frame."""


EFFORTS = {"budget": Effort(6, 3, 0.9, 2), "paper": Effort(2000, 20, 0.5, 1000)}

_MOST_PERCENT = 20
_LEAST_SHADOW = 0.004
"""As a share of the tile. With less, a search on a budget is not worth starting."""


@dataclass(frozen=True)
class SearchResult:
    importance: Samples
    candidates: list[Bytes]
    choice: Bytes
    """What to add to the detector's mask."""
    gain: float
    evaluations: int


def search(
    scene: Scene, effort: Effort, filler: Filler, detector: Detector, warm: Bytes | None = None
) -> SearchResult:
    """Seeded, so that the same scene gives the same mask. `warm` is the last keyframe's choice."""
    odds, nothing = shadow_odds(scene), np.zeros_like(scene.holes)
    if effort is EFFORTS["budget"] and odds.mean() < _LEAST_SHADOW:
        return SearchResult(np.zeros_like(odds), [], nothing, 0.0, 0)
    judge, random = Judge(scene, odds, filler, detector), np.random.default_rng(0)
    aim = odds if warm is None else np.maximum(odds, warm / np.float32(510))
    totals, counts = np.zeros_like(odds), np.zeros_like(odds)
    for done in range(0, effort.samples, MOST_BATCH):
        count = min(MOST_BATCH, effort.samples - done)
        masks = [scene.holes | _patches(aim, effort.aimed, random) for _ in range(count)]
        for mask, (credit, _) in zip(masks, judge.credits(masks), strict=True):
            totals += credit
            counts += mask > 0
    importance = cv2.blur(totals / np.maximum(counts, 1) * (scene.holes == 0), (3, 3))

    # The paper's percentiles, but none that would take in pixels of no importance.
    top = min(_MOST_PERCENT, 100 * float((importance > 0).mean()))
    shares = top * (np.arange(1, effort.candidates + 1) / effort.candidates) ** 0.5
    thresholds = np.percentile(importance, 100 - shares).clip(min=0)
    candidates = [
        cv2.dilate((importance > level) * np.uint8(255), np.ones((3, 3))) & ~scene.holes
        for level in thresholds
    ]
    options = [nothing, *candidates] + ([] if warm is None else [warm & ~scene.holes])
    scores = judge.scores([scene.holes | option for option in options])
    best = int(scores.argmax())
    return SearchResult(
        importance, candidates, options[best], scores[best] - scores[0], judge.evaluations
    )


def _patches(aim: Samples, aimed: float, random: np.random.Generator) -> Bytes:
    """Rectangles of random number, size and place. The paper does not publish its sampler."""
    side, mask = len(aim), np.zeros(aim.shape, np.uint8)
    shares = np.cumsum(aim.ravel() + 1e-9, dtype=float)
    for _ in range(random.integers(4, 20)):
        likely = np.searchsorted(shares, random.random() * shares[-1])
        y, x = divmod(int(likely if random.random() < aimed else random.integers(aim.size)), side)
        across, down = random.integers(side // 32, side // 7, 2).tolist()
        cv2.rectangle(mask, (x - across, y - down // 2), (x + across, y + down // 2), 255, -1)
    return mask
