"""Provenance in COLMAP's convention: no feature is taken from a black pixel."""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.cleaned import UNTOUCHED

_SEAM = np.ones((7, 7), np.uint8)


def colmap_mask(provenance: Bytes) -> Bytes:
    """Recovered pixels are masked too: they are real, but lie where an estimate put them."""
    return cv2.erode((provenance == UNTOUCHED) * np.uint8(255), _SEAM)
