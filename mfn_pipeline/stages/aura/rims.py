"""The thin rim of shadow that a hole leaves at a vehicle's base, which MFN would spread as a blot.

It is too thin for the search's tile and changes with every frame's outline, so a rule takes it.
"""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bgr, Mask
from mfn_pipeline.stages.grid import grow, mask_of
from mfn_pipeline.tiles import Box, shrink

_HEIGHT = 100
"""A taller object is scaled down to this many pixels."""
_THICKEST = 0.08
"""As a share of the object's height. Thicker shade may be scenery, and is left to the search."""
_ABOVE = 0.25
"""The base starts this share of the object's height above its lowest point."""
_DARK, _PAINT = 0.7, 1.3
"""Brightness over that of the ground: of a shadow, and of paint, which stays."""


def shadow_rims(image: Bgr, holes: Mask, box: Box) -> tuple[Box, Mask]:
    """A part of the frame around the base of the object in `box`, and the rims in it."""
    thickest = _THICKEST * box.height
    above = max(round(_ABOVE * box.height), 1)
    base = Box(box.left, box.top + box.height - above, box.width, above)
    base = base.grown(round(2 * thickest), holes.shape)
    scale = min(_HEIGHT / box.height, 1)
    size = max(round(base.width * scale), 1), max(round(base.height * scale), 1)
    hidden = mask_of(shrink(holes[base.slices], size) == 255)
    grey = cv2.cvtColor(shrink(image[base.slices], size), cv2.COLOR_BGR2GRAY)
    ground = grey[len(grey) // 2 :][hidden[len(grey) // 2 :] == 0]
    if not ground.size:
        return base, np.zeros(base[:1:-1], np.uint8)
    level = np.median(ground)
    # With the hole white, a closing brightens only shade that ends soon beside it.
    reach = max(round(thickest * scale / 2), 1)
    closed = cv2.morphologyEx(grey | hidden, cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2))
    dark = (grey < _DARK * np.minimum(closed, level)) & (hidden == 0)
    dark[: 2 * reach] = False  # Room for the closing, above the base.
    _, ids = cv2.connectedComponents(dark.view(np.uint8))
    joined = np.isin(ids, ids[dark & (grow(hidden, 1) > 0)]) & (grow(hidden, 2 * reach) > 0)
    rims = (grow(mask_of(joined), 2) > 0) & ((grey <= _PAINT * level) | (hidden > 0))
    return base, mask_of(cv2.resize(mask_of(rims), base[2:]) > 127)
