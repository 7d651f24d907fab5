"""Masks as files."""

from pathlib import Path

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings.compressed import decode


def read_mask(path: Path) -> Bytes:
    """255 where a visible pixel is not black; on a clear layer, black strokes alone count too."""
    try:
        still = decode(path.read_bytes(), set_upright=True)
    except OSError as error:
        raise FrameError(f"cannot read the mask {path}: {error.strerror}") from error
    except FrameError as error:
        raise FrameError(f"cannot read the mask {path}: {error}") from error
    if still.format in ("JPEG", "HEIC", "AVIF"):
        raise FrameError(
            f"the mask {path} is in {still.format}, whose black is not exact; save it as a PNG"
        )
    colours = 1 if still.samples.shape[2] < 3 else 3
    marked: Bytes = np.asarray(still.samples[..., :colours].any(axis=2))
    if still.picture.alpha is not None and not still.picture.alpha.all():
        opaque = still.picture.alpha > 0
        marked = marked & opaque if marked[opaque].any() else opaque
    mask: Bytes = marked * np.uint8(255)
    return mask


def write_png(path: Path, image: Bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
