"""Array types, named by what they hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs cannot promise a dtype, so these names tell the reader and not the type checker.
Bgr = NDArray[Any]
"""HxWx3 `uint8`."""
Mask = NDArray[Any]
"""HxW `uint8`, 0 or 255."""
Labels = NDArray[Any]
"""A detector's classes and flags from `mfn_model.files`, as `uint8` on its coarse grid."""
FlowField = NDArray[Any]
"""HxWx2 `float32`: a shift or a position for each cell, x before y."""
Bytes = NDArray[Any]
"""Any other `uint8` array: a buffer, a batch, or an image with any number of channels."""
Samples = NDArray[Any]
"""Pixels of any depth."""
Floats = NDArray[np.floating[Any]]
