"""One camera's settings, with its masks loaded."""

from pathlib import Path

import cv2

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings.files import read_mask
from mfn_pipeline.settings import CameraSettings

_ASPECT_TOLERANCE = 0.02


class FixedMask:
    """A mask drawn over one of the camera's frames. It follows changes of size, not of shape."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._drawn = self._fitted = read_mask(path)

    def fit(self, height: int, width: int) -> Bytes:
        if self._fitted.shape != (height, width):
            rows, columns = self._drawn.shape
            if abs(columns * height / (rows * width) - 1) > _ASPECT_TOLERANCE:
                raise FrameError(
                    f"the mask {self.path} is {columns}x{rows}, and fits no {width}x{height} frame"
                )
            scaled = cv2.resize(self._drawn, (width, height), interpolation=cv2.INTER_AREA)
            self._fitted = cv2.threshold(scaled, 0, 255, cv2.THRESH_BINARY)[1]
        return self._fitted


class Camera:
    def __init__(self, settings: CameraSettings | None = None) -> None:
        self.settings = settings = settings or CameraSettings()
        self.rotation = settings.rotation
        self.keep, self.always_remove = (
            FixedMask(Path(name).expanduser().absolute()) if name else None
            for name in (settings.keep, settings.always_remove)
        )
