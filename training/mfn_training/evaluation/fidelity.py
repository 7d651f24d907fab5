"""Table IV of the MFN paper: whole-picture errors, by the share of the picture that is a hole."""

from collections import defaultdict
from typing import Any

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional
from torchmetrics.functional.image import structural_similarity_index_measure

from mfn_pipeline.arrays import Bytes
from mfn_training.data.augment import log_uniform
from mfn_training.data.holes import draw_hole
from mfn_training.data.targets import stack
from mfn_training.losses.features import Backbone

BINS = range(6)
"""Bin n holds holes of 10n% to 10n + 10%."""
_TRIES = 200


def cut_hole(
    objects: Bytes, shapes: list[Bytes], tenth: int, random: np.random.Generator
) -> Bytes | None:
    """Silhouettes on the background, of an area inside the bin. None if there is no room."""
    hole, (height, width) = np.zeros_like(objects), objects.shape
    wanted = (tenth + random.uniform(0.15, 0.85)) / 10
    for _ in range(_TRIES):
        shape, rows = shapes[random.integers(len(shapes))], height * log_uniform(random, 0.1, 0.6)
        size = max(round(min(rows * shape.shape[1] / len(shape), width / 2)), 1), round(rows)
        grown = hole.copy()
        draw_hole(grown, shape, (random.uniform(0, width), random.normal(0.6, 0.2) * height), size)
        grown &= ~objects
        if (share := cv2.countNonZero(grown) / grown.size) <= (tenth + 1) / 10:
            hole = grown
            if share >= wanted:
                return hole
    return None


class Fidelity:
    def __init__(self, backbone: Backbone, name: str) -> None:
        self._backbone, self._lpips = backbone, f"LPIPS[{name}]"
        self._rows: defaultdict[int, list[list[float]]] = defaultdict(list)

    def add(self, truth: Bytes, fills: dict[int, tuple[Bytes, Bytes]]) -> None:
        """`fills` has the filled picture and its hole, by bin."""
        real = stack([truth]).to(self._backbone.mean.device) / 255
        wanted = self._units(real)
        for tenth, (image, hole) in fills.items():
            ours = stack([image]).to(real.device) / 255
            ssim = structural_similarity_index_measure(ours, real, data_range=1.0)
            assert isinstance(ssim, Tensor)
            maps = zip(self._units(ours), wanted, strict=True)
            distance = np.mean([(a - b).square().sum(1).mean().item() for a, b in maps])
            error = image.astype(float) - truth
            whole, inside = (max(np.mean(e**2), 1e-3) ** 0.5 for e in (error, error[hole > 0]))
            psnr, hole_psnr = (20 * np.log10(255 / rmse) for rmse in (whole, inside))
            mae = np.abs(error).mean() / 255
            self._rows[tenth].append([psnr, ssim.item(), mae, whole, float(distance), hole_psnr])

    def _units(self, images: Tensor) -> list[Tensor]:
        return [functional.normalize(maps) for maps in self._backbone(2 * images - 1)]

    def result(self) -> list[dict[str, Any]]:
        names = "PSNR", "SSIM", "MAE", "RMSE", self._lpips, "hole PSNR"
        bins = {f"{10 * n}-{10 * n + 10}%": self._rows[n] for n in sorted(self._rows)}
        if bins:
            bins["all"] = [row for rows in bins.values() for row in rows]
        return [
            {"mask": name, "count": len(rows), **dict(zip(names, np.mean(rows, 0), strict=True))}
            for name, rows in bins.items()
        ]
