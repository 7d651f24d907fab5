"""Array types, named by what they hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[Any]
"""8-bit BGR pixels (HxWx3) or an 8-bit map (HxW). OpenCV's stubs cannot promise the dtype."""
Samples = NDArray[Any]
"""Pixels of any depth."""
Floats = NDArray[np.floating[Any]]
