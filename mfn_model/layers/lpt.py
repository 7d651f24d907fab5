"""Learnable Prior Transferring (figure 4, equations 13 and 14)."""

import torch
from torch import Tensor, nn

from mfn_model.layers.basic import conv

_EPSILON = 1e-3


def region_normalise(features: Tensor, hole: Tensor) -> Tensor:
    """Standardise each channel inside and outside the hole separately (Yu et al.).

    The statistics are taken in float32, since squares overflow FP16. Either region may be empty.
    """
    values = features.float().flatten(2).transpose(1, 2)
    inside = hole.float().flatten(2)
    regions = torch.cat([inside, 1 - inside], 1)
    averaging, spreading = regions / regions.sum(2, keepdim=True).clamp(min=1), regions.mT
    centred = values - spreading @ (averaging @ values)
    scale = ((averaging @ (centred * centred)).float() + _EPSILON).rsqrt()
    normalised = (centred * (spreading @ scale)).to(features.dtype)
    return normalised.transpose(1, 2).reshape(features.shape)


class LPT(nn.Module):
    """Region normalisation, then a per-pixel scale and shift that SPADE learns from the prior.

    Departures: the scale is learned around 1, and the block is residual, so that normalisation
    does not erase the colour level which the fill has to match. SPADE's kernel size is a setting.
    """

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.spade = nn.Sequential(
            conv(width, width, kernel), nn.ReLU(), conv(width, 2 * width, kernel)
        )
        self.mix = conv(width, width)
        nn.init.normal_(self.mix.weight, std=0.2 / (9 * width) ** 0.5)

    def forward(self, features: Tensor, prior: Tensor, hole: Tensor) -> Tensor:
        affine, width = self.spade(prior), features.shape[1]
        scale, shift = affine[:, :width], affine[:, width:]
        modulated = region_normalise(features, hole) * (1 + scale) + shift
        mixed: Tensor = features + self.mix(modulated.relu())
        return mixed


class Concatenation(nn.Module):
    """What stands in for LPT in the paper's ablations."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(conv(2 * width, width, kernel), nn.ReLU(), conv(width, width))

    def forward(self, features: Tensor, prior: Tensor, hole: Tensor) -> Tensor:
        mixed: Tensor = features + self.mix(torch.cat([features, prior], 1))
        return mixed
