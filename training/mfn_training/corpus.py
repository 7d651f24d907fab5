"""The training pictures on disk, and the part of them that is held out."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import MfnError

UNKNOWN = 255
_HELD_OUT_RUN, _HELD_OUT_PERIOD = 8, 80


@dataclass(frozen=True)
class Picture:
    """An image with its source's full mask, or its vehicles-only mask, where there is one."""

    source: str
    path: Path
    mask: Path | None
    vehicle_mask: Path | None
    held_out: bool


def read(path: Path, flag: int = cv2.IMREAD_COLOR) -> Bytes:
    image = cv2.imread(str(path), flag)
    if image is None:
        raise MfnError(f"{path} is not a readable image")
    return np.asarray(image)


def scan(root: Path) -> list[Picture]:
    """List `images/` in `root` and in each folder under it.

    A tenth is held out in runs of neighbours, since consecutive video frames are near copies.
    """
    pictures = []
    for folder in sorted([*root.glob("images"), *root.glob("*/images")]):
        paths = sorted(p for p in folder.iterdir() if p.suffix.lower() in {".jpg", ".jpeg", ".png"})
        for index, path in enumerate(paths):
            masks = [
                folder.parent / kind / f"{path.stem}.png" for kind in ("masks", "vehicle_masks")
            ]
            mask, vehicle_mask = (m if m.exists() else None for m in masks)
            held_out = index % _HELD_OUT_PERIOD >= _HELD_OUT_PERIOD - _HELD_OUT_RUN
            pictures.append(Picture(folder.parent.name, path, mask, vehicle_mask, held_out))
    if not pictures:
        raise MfnError(f"no JPEG or PNG files in {root}/images or {root}/*/images")
    return pictures
