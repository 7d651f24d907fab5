"""The one pipeline behind the node and the command line."""

from pathlib import Path

import numpy as np

from mfn_model import files
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.aura.keyframes import Keyframes
from mfn_pipeline.aura.search import EFFORTS
from mfn_pipeline.aura.searcher import BackgroundSearcher, Searcher
from mfn_pipeline.camera import Camera, turned
from mfn_pipeline.detect import Detector
from mfn_pipeline.engines import Engine, open_engine
from mfn_pipeline.engines.graph import MOST_ASPECT, Graph, cached
from mfn_pipeline.engines.watchdog import Watched
from mfn_pipeline.errors import FrameError, MfnError, needs_extra
from mfn_pipeline.fill import Filler
from mfn_pipeline.pixels.picture import Picture
from mfn_pipeline.settings import Settings
from mfn_pipeline.temporal.flow import grid_size
from mfn_pipeline.temporal.sequence import Sequence
from mfn_pipeline.tiles import shrink
from mfn_pipeline.view import Cleaned, View


class Pipeline:
    """The networks, which all cameras share. Any exception means that a frame must be withheld."""

    def __init__(self, settings: Settings | None = None, live: bool = False) -> None:
        """With `live`, AURA runs beside the frames and not between them."""
        self._settings = settings or Settings()
        self.filler, self.detector = self._networks(background=False)
        self._searcher: Searcher | None = None
        if (effort := EFFORTS.get(self._settings.aura)) and live:
            self._searcher = BackgroundSearcher(effort, *self._networks(background=True))
        elif effort:
            self._searcher = Searcher(effort, self.filler, self.detector)

    def look(
        self,
        frame: Bytes,
        camera: Camera | None = None,
        *,
        mask: Bytes | None = None,
        cell: tuple[int, int] = (1, 1),
        rotation: int = 0,
    ) -> View:
        """Detect on BGR bytes. `mask` replaces the detector; `rotation` adds to the camera's."""
        if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not frame.size:
            raise FrameError(f"a frame must be HxWx3 uint8, not {frame.shape} {frame.dtype}")
        camera, (height, width) = camera or Camera(), frame.shape[:2]
        if max(height, width) > MOST_ASPECT * min(height, width):
            raise FrameError(f"{width}x{height} is more elongated than {MOST_ASPECT}:1")
        rotation += camera.rotation
        # A copy, since the frame is kept as a source while the caller paints into its own.
        upright = turned(frame, rotation) if rotation % 360 else frame.copy()
        if mask is None:
            labels = self.detector(upright)
        elif mask.shape == (height, width):
            mask = turned((mask != 0) * np.uint8(255), rotation)
            labels = (shrink(mask, grid_size(upright)) > 0).view(np.uint8)
        else:
            raise FrameError(
                f"the mask is {mask.shape[1]}x{mask.shape[0]}, the frame {width}x{height}"
            )
        return View(upright, labels, mask, camera, rotation, cell, self._settings.margin)

    def look_at(self, picture: Picture, camera: Camera, mask: Bytes | None = None) -> View:
        return self.look(
            picture.bgr, camera, mask=mask, cell=picture.cell, rotation=picture.rotation
        )

    def sequence(self) -> Sequence:
        """The state of one camera; or, for a still, of one frame."""
        keyframes = Keyframes(self._searcher, self._settings.keyframe_period)
        return Sequence(self.filler, keyframes, self._settings.history)

    def clean(
        self, frame: Bytes, camera: Camera | None = None, mask: Bytes | None = None
    ) -> Cleaned:
        """Clean a still."""
        return self.sequence().clean(self.look(frame, camera, mask=mask), 0.0)

    def _networks(self, background: bool) -> tuple[Filler, Detector]:
        chosen = self._settings.detector
        named = files.DETECTORS.get(chosen) or Path(chosen).expanduser()
        detector = Detector(
            *self._open(_exported(named) if chosen == "accurate" else named, "detector", background)
        )
        inpainter = Path(self._settings.inpainter or files.INPAINTER).expanduser()
        graph, engine = self._open(inpainter, "inpainter", background)
        return Filler(graph.side, engine), detector

    def _open(self, path: Path, role: str, background: bool) -> tuple[Graph, Engine]:
        if not path.is_file():
            raise MfnError(f"{role}: there is no file {path}")
        graph = Graph.read(path)
        if graph.role != role:
            raise MfnError(f"{role}: {path} holds the other network, the {graph.role}")
        engine = open_engine(graph, self._settings.engine, one_thread=background)
        return graph, Watched(engine, self._settings.engine_timeout)


def _exported(weights: Path) -> Path:
    """The graph of a detector whose backbone is too large to ship, exported at first use."""
    path = cached(weights, ".onnx", files.FORMAT)
    if not path.exists():
        with needs_extra("train", "the accurate detector"):
            from mfn_export.export import export
        export(weights, path)
    return path
