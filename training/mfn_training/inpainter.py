"""Training MFN on object-shaped holes cut into true background (equation 23)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mfn_model.mfn import MFN, preset_of
from mfn_pipeline.errors import MfnError
from mfn_training.data.cutouts import cut_out
from mfn_training.data.holes import Holes
from mfn_training.data.labels import Example
from mfn_training.data.targets import stack
from mfn_training.losses.adversary import Adversary
from mfn_training.losses.features import Backbone, perceptual_loss, prior_loss, style_loss
from mfn_training.recipe import Recipe
from mfn_training.task import Task

_SCALES = 4
_SOFT = 0.15
"""Errors below this count by their square, since grain cannot be predicted."""


def _soft_l1(error: Tensor, weight: Tensor) -> Tensor:
    return (((error * error + _SOFT**2).sqrt() - _SOFT) * weight).mean()


class InpainterTask(Task):
    """People and vehicles are a target of no term, so MFN cannot learn to paint them.

    Departure: MFN never changes a known pixel, so the mask-weighted L1 has only the hole's part,
    and each tile counts about equally in it.
    """

    network: MFN

    def __init__(self, examples: Sequence[Example], recipe: Recipe, architecture: str) -> None:
        super().__init__()
        self.architecture, self._recipe = architecture, recipe
        self.network = MFN(preset := preset_of(architecture))
        self.classifier = self.perceiver = self.adversary = None
        if recipe.prior and "supervision" not in preset.without:
            self.classifier = Backbone(recipe.prior_backbone, _SCALES)
            pairs = zip(preset.widths, self.classifier.widths, strict=True)
            self.projections = nn.ModuleList(nn.Conv2d(ours, theirs, 1) for ours, theirs in pairs)
        if recipe.perceptual or recipe.style:
            self.perceiver = Backbone(recipe.perceptual_backbone, recipe.perceptual_maps)
        if recipe.adversarial:
            self.adversary = Adversary(recipe.adversary_width)
        if not (shapes := [[c.shape for c in found] for found in cut_out(examples).values()]):
            raise MfnError("MFN's holes are outlines of people and vehicles, and the data has none")
        self._holes = Holes(examples, shapes, preset.has_rays)

    def batch(self, random: np.random.Generator) -> list[Tensor]:
        tile, count = self._recipe.crop, self._recipe.batch
        if self.network.preset.has_rays and random.random() < self._recipe.large_tiles:
            tile, count = 2 * tile, max(count // 4, 1)
        return [stack([self._holes.sample(random, tile) for _ in range(count)])]

    def run_network(self, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        return self.network.paint(inputs)

    def forward(self, *batch: Tensor) -> dict[str, Tensor]:
        layers, recipe = batch[0].float(), self._recipe
        truth, hole = layers[:, :3] / 127.5 - 1, layers[:, 3:4] / 255
        background = layers[:, -1:] / 255
        painted, priors = self.run_network(layers[:, :-1])
        scored = hole * background
        error = (painted - truth) * background
        weight = scored / (scored.mean((1, 2, 3), keepdim=True) + 0.03)
        terms = {"reconstruction": _soft_l1(error, weight)}
        if recipe.edges:
            across = _soft_l1(error.diff(dim=3), weight[..., 1:])
            terms["edges"] = across + _soft_l1(error.diff(dim=2), weight[:, :, 1:])
        if self.classifier:
            terms["prior"] = self._prior(self.classifier, truth, priors, hole, background)
        # Where the hole hides an object, the truth stands in for the fill.
        shown = truth + error
        if self.perceiver:
            ours, theirs = self.perceiver(shown), self.perceiver(truth)
            terms |= {
                "perceptual": perceptual_loss(ours, theirs),
                "style": style_loss(ours, theirs),
            }
        own = {}
        if self.adversary:
            terms["adversarial"], own["adversary"] = self.adversary(shown, truth, scored)
        return {name: getattr(recipe, name) * term for name, term in terms.items()} | own

    def _prior(
        self, classifier: Backbone, truth: Tensor, priors: list[Tensor], hole: Tensor, known: Tensor
    ) -> Tensor:
        with torch.no_grad():
            wanted = classifier(functional.interpolate(truth, [2 * n for n in priors[0].shape[2:]]))
        used = slice(-1 if "multiscale" in self.network.preset.without else 0, None)
        mapped = [
            project(p) for project, p in zip(self.projections[used], priors[used], strict=True)
        ]
        return prior_loss(mapped, wanted[used], hole, known)
