"""The soft-mask PatchGAN of AOT-GAN (Zeng et al.), in the paper's equations 21 and 22."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm


class Adversary(nn.Module):
    """Says of each 8-pixel patch how much of it is real.

    Departure: the soft mask is the hole's share of each patch, blurred by a box and not a Gaussian.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([3, width, 2 * width, 4 * width]):
            layers += [spectral_norm(nn.Conv2d(inputs, outputs, 4, 2, 1)), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(
            *layers,
            spectral_norm(nn.Conv2d(4 * width, 8 * width, 3, padding=1)),
            nn.LeakyReLU(0.2),
            nn.Conv2d(8 * width, 1, 3, padding=1),
        )

    def forward(self, painted: Tensor, truth: Tensor, hole: Tensor) -> tuple[Tensor, Tensor]:
        """The generator's loss and this network's own. Each reaches only its owner's weights."""
        patches = functional.avg_pool2d(hole, 8)
        soft = functional.avg_pool2d(patches, 3, 1, 1, count_include_pad=False)
        fake, real = self.layers(torch.cat([painted.detach(), truth])).float().chunk(2)
        own = (fake - (1 - soft)).square().mean() + (real - 1).square().mean()
        fixed = {name: weight.detach() for name, weight in self.layers.named_parameters()}
        fooled = torch.func.functional_call(self.layers, fixed, painted).float()
        return ((fooled - 1).square() * patches).sum() / (patches.sum() + 1), own
