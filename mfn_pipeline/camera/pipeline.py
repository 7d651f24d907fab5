"""The one pipeline behind the node and the command line."""

import threading
from collections.abc import Callable

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.frame import Cleaned, Frame
from mfn_pipeline.camera.loop import CameraPipeline
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.networks import open_detector, open_filler
from mfn_pipeline.engines.graph import MOST_ASPECT
from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings.picture import Picture
from mfn_pipeline.settings import Settings
from mfn_pipeline.stages.aura.keyframes import Keyframes
from mfn_pipeline.stages.aura.search import EFFORTS
from mfn_pipeline.stages.aura.searcher import BackgroundSearcher, Searcher
from mfn_pipeline.stages.detect.batcher import DetectionBatcher
from mfn_pipeline.stages.motion.flow import grid_size
from mfn_pipeline.tiles import shrink, turned


class Pipeline:
    """The networks, which all cameras share. Any exception means that a frame must be withheld."""

    def __init__(
        self, settings: Settings | None = None, live: bool = False, threads: int = 0
    ) -> None:
        """With `live`, AURA runs beside the frames and not between them."""
        self.settings = settings or Settings()
        self.detector, self.filler = (
            open_detector(self.settings, threads),
            open_filler(self.settings, threads),
        )
        self._batcher = DetectionBatcher(self.detector)
        self.idle = threading.Event()
        """A live caller clears this while it has a frame in hand, and AURA then holds back."""
        self.idle.set()
        self._searcher: Searcher | None = None
        if (effort := EFFORTS.get(self.settings.aura)) and live:
            own = open_filler(self.settings, threads=1), open_detector(self.settings, threads=1)
            self._searcher = BackgroundSearcher(effort, *own, self.idle)
        elif effort:
            self._searcher = Searcher(effort, self.filler, self.detector)

    def detect(
        self,
        frame: Bytes,
        camera: Camera | None = None,
        *,
        mask: Bytes | None = None,
        cell: tuple[int, int] = (1, 1),
        rotation: int = 0,
    ) -> Frame:
        """Start detecting on BGR bytes, unless given a `mask`. `rotation` adds to the camera's."""
        if not isinstance(frame, np.ndarray):
            raise FrameError(f"a frame must be an array, not {type(frame).__name__}")
        if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not frame.size:
            raise FrameError(f"a frame must be HxWx3 uint8, not {frame.shape} {frame.dtype}")
        camera, (height, width) = camera or Camera(), frame.shape[:2]
        if max(height, width) > MOST_ASPECT * min(height, width):
            raise FrameError(f"{width}x{height} is more elongated than {MOST_ASPECT}:1")
        rotation += camera.rotation
        # A copy, since the frame is kept as a source while the caller paints into its own.
        upright = turned(frame, rotation) if rotation % 360 else frame.copy()
        labels: Callable[[], Bytes]
        if mask is None:
            labels = self._batcher.submit(upright).result
        elif mask.shape == (height, width):
            mask = turned((mask != 0) * np.uint8(255), rotation)
            coarse = (shrink(mask, grid_size(upright)) > 0).view(np.uint8)
            labels = lambda: coarse  # noqa: E731
        else:
            raise FrameError(
                f"the mask is {mask.shape[1]}x{mask.shape[0]}, the frame {width}x{height}"
            )
        return Frame(upright, labels, mask, camera, rotation, cell, self.settings.margin)

    def detect_picture(self, picture: Picture, camera: Camera, mask: Bytes | None = None) -> Frame:
        return self.detect(
            picture.bgr, camera, mask=mask, cell=picture.cell, rotation=picture.rotation
        )

    def camera_pipeline(self) -> CameraPipeline:
        """The state of one camera; or, for a still, of one frame."""
        keyframes = Keyframes(self._searcher, self.settings.keyframe_period)
        return CameraPipeline(self.filler, keyframes, self.settings.history)

    def clean(
        self, frame: Bytes, camera: Camera | None = None, mask: Bytes | None = None
    ) -> Cleaned:
        """Clean a still."""
        return self.camera_pipeline().clean(self.detect(frame, camera, mask=mask), 0.0)
