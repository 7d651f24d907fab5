"""The losses that look through a frozen classifier: prior, perceptual and style."""

from collections.abc import Sequence

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from mfn_pipeline.errors import MfnError

_HOLE_WEIGHT = 3.0
"""The paper's alpha, whose value it does not give."""


class Backbone(nn.Module):
    """The first `count` feature maps of a timm classifier, for BGR images in [-1, 1]."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, count: int) -> None:
        super().__init__()
        try:
            offered = timm.create_model(name, features_only=True).feature_info.out_indices
            self.network = timm.create_model(
                name, pretrained=True, features_only=True, out_indices=offered[:count]
            )
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise MfnError(f"cannot load the backbone {name}: {cause}") from error
        config = self.network.pretrained_cfg
        self.register_buffer("mean", torch.tensor(config["mean"]).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(config["std"]).view(1, 3, 1, 1))
        self.widths: list[int] = self.network.feature_info.channels()
        self.requires_grad_(False).eval()

    def forward(self, images: Tensor) -> list[Tensor]:
        maps: list[Tensor] = self.network(((images.flip(1) + 1) / 2 - self.mean) / self.deviation)
        return maps


def prior_loss(
    priors: Sequence[Tensor], wanted: Sequence[Tensor], hole: Tensor, background: Tensor
) -> Tensor:
    """Equation 7, on priors that are already mapped to the classifier's channels.

    Departures: each scale's target has unit deviation, and objects are no target.
    """
    weight, terms = (1 + _HOLE_WEIGHT * hole) * background, []
    for prior, features in zip(priors, wanted, strict=True):
        size = prior.shape[2:]
        target = features if features.shape[2:] == size else functional.interpolate(features, size)
        difference = (prior - target / (target.float().std() + 1e-6)).abs()
        terms.append((difference * functional.adaptive_avg_pool2d(weight, size[0])).mean())
    return torch.stack(terms).mean()


def perceptual_loss(ours: Sequence[Tensor], truth: Sequence[Tensor]) -> Tensor:
    """Equation 19."""
    return torch.stack(
        [(a - b).abs().float().mean() for a, b in zip(ours, truth, strict=True)]
    ).sum()


def style_loss(ours: Sequence[Tensor], truth: Sequence[Tensor]) -> Tensor:
    """Equation 20. Gram matrices are divided by the size of their map."""
    return perceptual_loss([_gram(maps) for maps in ours], [_gram(maps) for maps in truth])


def _gram(maps: Tensor) -> Tensor:
    cells = maps.flatten(2)
    return (cells @ cells.mT).float() / maps[0].numel()
