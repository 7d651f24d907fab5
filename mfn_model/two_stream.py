"""The shipped detectors: a small CNN for edges and small objects, and a ViT for what things are."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from mfn_model.files import CNN_BACKBONE
from mfn_model.layers.basic import conv, conv_norm_relu, double
from mfn_model.layers.vit import PATCH, WIDTH, VisionTransformer
from mfn_model.segmenter import Scores, Segmenter, Thresholds, standardise

_OUTPUTS = 5
"""Background, person and vehicle, which compete; then head and plate, which each stand alone."""


def _resized(features: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(features, like.shape[2:], mode="bilinear")


class TwoStreamDetector(Segmenter):
    """`fast`. The ViT joins MobileNetV4-small's feature pyramid at strides 16, 8 and 4.

    It labels every fourth pixel. `pretrained` fetches the backbones to start training from.
    """

    side = 448
    stride = 32
    patches = 18
    """The ViT's patches along `side`."""
    thresholds = Thresholds(
        person=0.08, anything=0.08, core=0.5, sure=0.93, person_core=0.25, part=0.15
    )

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.cnn = timm.create_model(
            CNN_BACKBONE, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3, 4)
        )
        for stem in (self.cnn.conv_stem, self.cnn.bn1):  # Its gradients cost a tenth of a step.
            stem.requires_grad_(False)
        self.vit = VisionTransformer(pretrained)
        self.adapt = nn.Sequential(conv_norm_relu(2 * WIDTH, 192, 1), conv_norm_relu(192, 96, 3))
        self.vit_to_eighth = nn.Sequential(conv(96, 64 * 4, 1), nn.PixelShuffle(2))
        self.vit_to_scores = nn.Sequential(conv(2 * WIDTH, _OUTPUTS * 4, 1), nn.PixelShuffle(2))
        self.top = conv_norm_relu(960, 96, 1)
        self.lateral = nn.ModuleList([conv_norm_relu(96, 96, 1), conv_norm_relu(64, 64, 1)])
        self.smooth = nn.ModuleList([conv_norm_relu(96, 64, 3), conv_norm_relu(64, 48, 3)])
        self.to_quarter = nn.Sequential(
            conv_norm_relu(48, 48, 3), conv(48, 16 * 4, 1), nn.PixelShuffle(2)
        )
        self.edges = conv_norm_relu(32, 16, 1)
        self.fine = conv(16, _OUTPUTS, 3)
        self.turns = conv(2 * WIDTH + 96, 4, 1)
        self.cnn_smooth, self.cnn_scores = conv_norm_relu(96, 64, 3), conv(64, 3, 3)

    def scores(self, rgb: Tensor) -> Scores:
        image = standardise(rgb)
        quarter, eighth, sixteenth, deepest = self.cnn(image)
        size = [(n * self.patches + self.side // 2) // self.side * PATCH for n in image.shape[2:]]
        tokens = self.vit(functional.interpolate(image, size, mode="bilinear"))
        context = self.adapt(tokens)
        sixteenth = double(self.top(deepest)) + self.lateral[0](sixteenth)
        eighth = self.lateral[1](eighth)
        features = self.smooth[0](sixteenth + _resized(context, sixteenth))
        features = double(features) + _resized(self.vit_to_eighth(context), eighth)
        features = self.smooth[1](features + eighth)
        cells = self.fine((self.to_quarter(features) + self.edges(quarter)).relu())
        cells = cells + _resized(self.vit_to_scores(tokens), cells)
        turns = self.turns(torch.cat([tokens, context], 1).mean((2, 3), keepdim=True))
        cnn_only = self.cnn_scores(double(self.cnn_smooth(sixteenth)) + eighth)
        return Scores(cells[:, :3], cells[:, 3:], turns, _resized(cnn_only, cells))


class TwoScaleDetector(TwoStreamDetector):
    """`accurate`: `fast`'s weights at its size and at a larger one, with the scores averaged."""

    side = 672
    patches = 27
    thresholds = TwoStreamDetector.thresholds._replace(
        person=0.04, anything=0.04, core=0.3, person_core=0.15
    )
    """Lower than `fast`'s, since averaging weakens what only one scale sees."""

    def scores(self, rgb: Tensor) -> Scores:
        fine, step = super().scores(rgb), self.stride
        size = [(2 * (n // step) + 1) // 3 * step for n in rgb.shape[2:]]
        coarse = super().scores(functional.interpolate(rgb, size, mode="bilinear"))
        pairs = [
            (a, b) for a, b in zip(fine, coarse, strict=True) if a is not None and b is not None
        ]
        return Scores(*((ours + _resized(theirs, ours)) / 2 for ours, theirs in pairs))
