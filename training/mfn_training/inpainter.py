"""Training MFN on object-shaped holes cut into true background."""

import cv2
import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from mfn_model.fast import BACKBONE
from mfn_model.mfn import MFN, PRESETS
from mfn_model.segmenter import standardise
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import MfnError
from mfn_pipeline.tiles import Box, shrink, window_around
from mfn_training.augment import log_uniform, recolour
from mfn_training.cutouts import cut_out
from mfn_training.labels import Example, sampling_odds
from mfn_training.targets import stack

_BATCH = 16
_PRIOR_WEIGHT, _EDGE_WEIGHT = 0.02, 1.0


class InpainterTask:
    """Reconstruction of colours and edges in the hole, and the paper's prior loss (equation 7).

    Pixels of real people and vehicles are never a target, so MFN cannot learn to paint them.
    """

    learning_rate = 1.2e-3

    def __init__(self, examples: list[Example], device: torch.device, preset: str) -> None:
        self.architecture = preset
        self.network = MFN(PRESETS[preset])
        self._classifier = timm.create_model(
            BACKBONE, pretrained=True, features_only=True, out_indices=(1, 2, 3)
        )
        self._classifier.to(device, memory_format=torch.channels_last).eval()
        widths = zip(self.network.preset.widths[1:], (32, 64, 96), strict=True)
        self.auxiliary = nn.ModuleList(nn.Conv2d(ours, theirs, 1) for ours, theirs in widths)
        self._device = device
        self._shapes = [[c.shape for c in cutouts] for cutouts in cut_out(examples).values()]
        occupied = [cv2.dilate(e.target[..., 1:].max(2), np.ones((7, 7))) > 80 for e in examples]
        open_views = [i for i, objects in enumerate(occupied) if objects.mean() < 0.2]
        if not self._shapes or not open_views:
            raise MfnError("training MFN needs pictures with people or vehicles, and open streets")
        self._views = [(examples[i].image, occupied[i] * np.uint8(255)) for i in open_views]
        self._odds = sampling_odds([examples[i] for i in open_views])

    def loss(self, random: np.random.Generator) -> Tensor:
        batch = stack([self.sample(random) for _ in range(_BATCH)], self._device) / 255
        truth, hole, background = batch[:, :3] * 2 - 1, batch[:, 3:4], batch[:, 4:]
        painted, priors = self.network.paint(truth, hole)
        error, scored = painted - truth, hole * background
        # Each tile counts about equally, whatever the size of its hole.
        scored = scored / (scored.mean((1, 2, 3), keepdim=True) + 0.03)
        loss = ((error * error + 0.05**2).sqrt() * scored).mean()
        for axis in (2, 3):
            edges = error.diff(dim=axis).abs() * scored.narrow(axis, 1, scored.shape[axis] - 1)
            loss = loss + _EDGE_WEIGHT * edges.mean()
        return loss + _PRIOR_WEIGHT * self._prior_loss(
            batch[:, :3].flip(1), priors, hole, background
        )

    def _prior_loss(
        self, rgb: Tensor, priors: list[Tensor], hole: Tensor, background: Tensor
    ) -> Tensor:
        with torch.no_grad():
            enlarged = functional.interpolate(rgb, scale_factor=2 / self.network.preset.stem)
            wanted = self._classifier(standardise(enlarged))
        total = rgb.new_zeros(())
        for project, prior, features in zip(self.auxiliary, priors[1:], wanted, strict=True):
            weight = functional.adaptive_avg_pool2d((1 + 3 * hole) * background, prior.shape[-1])
            difference = project(prior) - features / features.float().std()
            total = total + (difference.abs() * weight).mean() / len(wanted)
        return total

    def sample(self, random: np.random.Generator) -> Bytes:
        """One tile: BGR, the hole, and where the truth is background."""
        image, objects = self._views[random.choice(len(self._views), p=self._odds)]
        height, width = objects.shape
        hole = np.zeros_like(objects)
        box = self._draw(
            hole, (random.uniform(0, width), random.normal(0.6, 0.14) * height), random
        )
        tile = self.network.preset.tile
        window = window_around(box, objects.shape, round(tile * log_uniform(random, 0.7, 1.4)))
        for _ in range(random.choice(4, p=(0.45, 0.3, 0.15, 0.1))):
            x, y = window.left + random.random() * window.width, box.top + box.height / 2
            self._draw(hole, (x, y), random, most=0.5 * window.height / height)
        pixels, hole, objects = (
            shrink(a[window.slices], (tile, tile)) for a in (image, hole, objects)
        )
        # In use, other objects are holes too; with `--masks` they may be left in view.
        hole = hole | objects if random.random() < 0.6 else hole & ~objects
        layers = [recolour(pixels, random, 0.6), (hole > 0) * np.uint8(255), ~objects]
        return np.dstack(layers)[:, :: random.choice((-1, 1))]

    def _draw(
        self,
        hole: Bytes,
        centre: tuple[float, float],
        random: np.random.Generator,
        most: float = 0.55,
    ) -> Box:
        shapes = self._shapes[random.integers(len(self._shapes))]
        shape = shapes[random.integers(len(shapes))]
        rows = len(hole) * log_uniform(random, min(0.07, most / 2), most)
        columns = min(
            rows * shape.shape[1] / len(shape) * log_uniform(random, 0.8, 1.6), hole.shape[1] / 2
        )
        size = max(round(columns), 4), max(round(rows), 4)
        left, top = (
            int(np.clip(middle - side / 2, 0, limit - side))
            for middle, side, limit in zip(centre, size, hole.shape[::-1], strict=True)
        )
        margin = int(random.integers(1, 4 + int(rows) // 12))
        box = Box(left, top, *size)
        hole[box.slices] |= cv2.resize(shape, size, interpolation=cv2.INTER_NEAREST)
        box = box.grown(margin, hole.shape)
        hole[box.slices] = cv2.dilate(hole[box.slices], np.ones((2 * margin + 1,) * 2))
        return box
