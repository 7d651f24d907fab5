"""MFN: a semantic prior prompter that guides an image generator (figure 2 of the paper)."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from mfn_model.layers.attention import attention_scores, transfer
from mfn_model.layers.basic import conv, double
from mfn_model.layers.encoder import Encoder
from mfn_model.layers.line_fill import line_fills
from mfn_model.layers.lpt import LPT, Concatenation
from mfn_model.layers.push_pull import push_pull
from mfn_model.layers.spa import SPA

_LINE_FILLS = 3
"""Along rays, columns and rows."""


@dataclass(frozen=True)
class Preset:
    widths: tuple[int, int, int, int]
    blocks: int
    """The number of SPA blocks, and of LPT blocks at the bottleneck."""
    tile: int
    stem: int
    """The stride of the finest scale."""
    kernel: int
    """The kernel size of gates, SPADE and skip connections."""
    has_rays: bool = False
    """Whether it takes a fill along perspective rays, and also tiles of twice the side."""
    without: frozenset[str] = frozenset()

    @property
    def inputs(self) -> int:
        """The encoders' channels: the push-pull fill and the hole, and four for each other fill."""
        return 4 * (1 + _LINE_FILLS * self.has_rays)


PRESETS = {
    "paper": Preset((64, 128, 256, 512), blocks=8, tile=512, stem=1, kernel=3),
    "realtime": Preset((16, 32, 64, 96), blocks=4, tile=128, stem=2, kernel=1),
    "perspective": Preset((16, 32, 64, 96), blocks=4, tile=128, stem=2, kernel=1, has_rays=True),
    "street": Preset((32, 48, 96, 160), blocks=4, tile=128, stem=2, kernel=1, has_rays=True),
}
SHIPPED_PRESET = "perspective"
ABLATIONS = ("supervision", "lpt", "multiscale", "attention", "spa")
"""Rows B to F of table VI."""


def preset_of(architecture: str) -> Preset:
    """`realtime-lpt-spa` is the real-time preset without those two parts."""
    name, *without = architecture.split("-")
    return replace(PRESETS[name], without=frozenset(without))


class Prompter(nn.Module):
    """Predicts a prior at each scale, finest first (equations 1 to 3). No departures of its own."""

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        widths = preset.widths
        self.encoder = Encoder(preset.inputs, widths, preset.stem)
        blocks = 0 if "spa" in preset.without else preset.blocks
        self.bottleneck = nn.Sequential(
            *(SPA(widths[-1], preset.kernel) for _ in range(blocks)),
            conv(widths[-1], widths[-1], preset.kernel),
        )
        scales = range(0 if "multiscale" in preset.without else 3)
        self.narrow = nn.ModuleList(conv(widths[i + 1], widths[i], 1) for i in scales)
        self.merge = nn.ModuleList(conv(2 * widths[i], widths[i]) for i in scales)

    def forward(self, damaged: Tensor) -> list[Tensor]:
        skips = self.encoder(damaged)
        priors = [self.bottleneck(skips[-1])]
        for scale in reversed(range(len(self.merge))):
            coarser = double(self.narrow[scale](priors[0]).relu())
            priors.insert(0, self.merge[scale](torch.cat([coarser, skips[scale]], 1)))
        return priors


class Generator(nn.Module):
    """Decodes its own encoder's features under the priors (equations 8 to 13).

    Departures: the scores are computed after the bottleneck, where cells in the hole have
    content to compare. Attention replaces the encoder's features inside the hole only.
    """

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        widths = preset.widths
        self.encoder = Encoder(preset.inputs, widths, preset.stem)
        # Row B drops the prior loss, and like row C joins the priors by concatenation.
        block = Concatenation if preset.without & {"lpt", "supervision"} else LPT
        self.bottleneck = nn.ModuleList(
            block(widths[-1], preset.kernel) for _ in range(preset.blocks)
        )
        self.merge = nn.ModuleList(conv(2 * width, width, preset.kernel) for width in widths)
        self.narrow = nn.ModuleList(conv(widths[i + 1], widths[i], 1) for i in range(3))
        self.decoder = nn.ModuleList(block(width, preset.kernel) for width in widths[:3])
        colour = conv(widths[0], (3 + _LINE_FILLS * preset.has_rays) * preset.stem**2)
        nn.init.zeros_(colour.weight)
        self.colour = nn.Sequential(colour, nn.PixelShuffle(preset.stem))
        self._stem, self._attends = preset.stem, "attention" not in preset.without

    def forward(self, damaged: Tensor, priors: list[Tensor]) -> Tensor:
        skips = self.encoder(damaged)
        holes = [functional.avg_pool2d(damaged[:, 3:4], self._stem << n) for n in range(4)]
        features = skips[-1]
        for block in self.bottleneck:
            features = block(features, priors[-1], holes[-1])
        scores, cells = attention_scores(features, holes[-1]), features.shape[-1]
        for scale in (3, 2, 1, 0):
            skip, hole = skips[scale], holes[scale]
            if scale < 3:
                features = double(self.narrow[scale](features), "bilinear")
                # With the coarsest prior alone, a finer block is guided by its own features.
                prior = priors[scale] if len(priors) > 1 else features
                features = self.decoder[scale](features, prior, hole)
            if self._attends:
                skip = skip + hole.to(skip.dtype) * (transfer(scores, skip, cells) - skip)
            features = features + self.merge[scale](torch.cat([features, skip], 1)).relu()
        outputs: Tensor = self.colour(features)
        return outputs


class MFN(nn.Module):
    """Fills the hole of a square tile.

    Departures: both encoders see a push-pull fill in place of a black hole, and the generator
    predicts the residual from it, which trains much faster. With `has_rays` they also see fills
    along rays, columns and rows, and the generator says how much of each to take at every pixel.
    """

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        self.preset = preset
        self.prompter = Prompter(preset)
        self.generator = Generator(preset)

    def paint(self, tiles: Tensor) -> tuple[Tensor, list[Tensor]]:
        """From `forward`'s input as BxCxTxT floats: the image, in [-1, 1], and the priors."""
        image, hole = tiles[:, :3] / 127.5 - 1, tiles[:, 3:4].clamp(max=1)
        first = push_pull(image, hole, self.preset.tile)
        fills = []
        if self.preset.has_rays:
            rays = torch.cat([tiles[:, 4:7] / 127.5 - 1, tiles[:, 7:] / 255], 1)
            fills = [rays, *line_fills(image, hole, first)]
        changes = [hole * (fill[:, :3] - first) for fill in fills]
        layers = [2 * first, hole, *(2 * c for c in changes), *(hole * f[:, 3:] for f in fills)]
        damaged = torch.cat(layers, 1).to(next(self.parameters()).dtype)
        priors = self.prompter(damaged)
        outputs = self.generator(damaged, priors).float()
        painted = first + 0.25 * hole * outputs[:, :3]
        if fills:
            shares = torch.cat([outputs[:, 3:], torch.ones_like(hole)], 1).softmax(1)
            for index, change in enumerate(changes):
                painted = painted + shares[:, index : index + 1] * change
        return painted, priors

    def forward(self, tiles: Tensor) -> Tensor:
        """BxTxTx4 bytes in and out: BGR, then non-zero for a hole (in) or a finite pixel (out).

        With `has_rays`, the input has the four more channels of `perspective.with_rays`.
        """
        painted, _ = self.paint(tiles.float().permute(0, 3, 1, 2))
        finite = (painted.abs().sum(1, keepdim=True) < 1e4).float()
        levels = ((painted + 1) * 127.5).round().clamp(0, 255)
        return torch.cat([levels, finite], 1).permute(0, 2, 3, 1).to(torch.uint8)
