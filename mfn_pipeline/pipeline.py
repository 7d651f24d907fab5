"""The one pipeline behind the node and the command line."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mfn_model import files
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera import Camera, turned
from mfn_pipeline.detect import Detector
from mfn_pipeline.engines import Engine, open_engine
from mfn_pipeline.engines.graph import MOST_ASPECT, Graph, cached
from mfn_pipeline.engines.watchdog import Watched
from mfn_pipeline.errors import FrameError, MfnError, needs_extra
from mfn_pipeline.fill import Filler
from mfn_pipeline.holes import find_holes, whole_cells
from mfn_pipeline.pixels.picture import Picture
from mfn_pipeline.settings import Settings

UNTOUCHED, RECOVERED, SYNTHESISED = 0, 128, 255


@dataclass(frozen=True)
class Cleaned:
    image: Bytes
    provenance: Bytes
    """`UNTOUCHED`, `RECOVERED` or `SYNTHESISED` for each pixel."""


class Pipeline:
    """Detect, add margins, fill. Any exception means that the frame must be withheld."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings = settings or Settings()
        named = files.DETECTORS.get(settings.detector) or Path(settings.detector).expanduser()
        if settings.detector == "accurate":
            named = _exported(named)
        self.detector = Detector(*self._open(named, "detector"))
        graph, engine = self._open(
            Path(settings.inpainter or files.INPAINTER).expanduser(), "inpainter"
        )
        self.filler = Filler(graph.side, engine)

    def clean(
        self,
        frame: Bytes,
        camera: Camera | None = None,
        *,
        mask: Bytes | None = None,
        cell: tuple[int, int] = (1, 1),
        rotation: int = 0,
    ) -> Cleaned:
        """Clean HxWx3 BGR bytes. `mask` replaces the detector; `rotation` adds to the camera's."""
        if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not frame.size:
            raise FrameError(f"a frame must be HxWx3 uint8, not {frame.shape} {frame.dtype}")
        camera, (height, width) = camera or Camera(), frame.shape[:2]
        rotation += camera.rotation
        upright = turned(np.ascontiguousarray(frame), rotation)
        if mask is None:
            if max(height, width) > MOST_ASPECT * min(height, width):
                raise FrameError(f"{width}x{height} is more elongated than {MOST_ASPECT}:1")
            labels = turned(self.detector(upright), -rotation)
            holes = find_holes(labels, height, width, self._settings.margin, camera)
        elif mask.shape == (height, width):
            holes = (mask != 0) * np.uint8(SYNTHESISED)
        else:
            raise FrameError(
                f"the mask is {mask.shape[1]}x{mask.shape[0]}, the frame {width}x{height}"
            )
        holes = whole_cells(holes, cell)
        return Cleaned(turned(self.filler(upright, turned(holes, rotation)), -rotation), holes)

    def clean_picture(self, picture: Picture, camera: Camera, mask: Bytes | None = None) -> Bytes:
        """Clean a picture in its own encoding, in place, and return the provenance."""
        cleaned = self.clean(
            picture.bgr, camera, mask=mask, cell=picture.cell, rotation=picture.rotation
        )
        picture.paint(cleaned.image, cleaned.provenance)
        return cleaned.provenance

    def _open(self, path: Path, role: str) -> tuple[Graph, Engine]:
        if not path.is_file():
            raise MfnError(f"{role}: there is no file {path}")
        graph = Graph.read(path)
        if graph.role != role:
            raise MfnError(f"{role}: {path} holds the other network, the {graph.role}")
        return graph, Watched(
            open_engine(graph, self._settings.engine), self._settings.engine_timeout
        )


def _exported(weights: Path) -> Path:
    """The graph of a detector whose backbone is too large to ship, exported at first use."""
    path = cached(weights, ".onnx", files.FORMAT)
    if not path.exists():
        with needs_extra("train", "the accurate detector"):
            from mfn_export.export import export
        export(weights, path)
    return path
