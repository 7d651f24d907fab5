"""Any Ultralytics segmentation or box model, made to answer as our own detectors do."""

import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from mfn_model.files import PERSON, SURE, VEHICLE
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.classes import kind_of
from mfn_pipeline.engines import gpu_lock
from mfn_pipeline.engines.graph import Graph, VitCache
from mfn_pipeline.errors import EngineError
from mfn_pipeline.tiles import shrink

# Without these, it sends analytics and installs packages, and ONNX Runtime reports its use.
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1")
os.environ.setdefault("YOLO_VERBOSE", "false")
_open, _threads = Image.open, cv2.getNumThreads()

import ultralytics  # noqa: E402

# Importing it patches Pillow to install a plug-in, and takes OpenCV's threads away.
Image.open = _open
cv2.setNumThreads(_threads)

_CELL, _STRIDE = 4, 32
_CONFIDENCE, _MOST_OBJECTS = 0.1, 1000
"""Far looser than its defaults, since a miss is a leak."""
_SURE_CONFIDENCE = 0.5
_PADDING = 114


class UltralyticsEngine:
    name, batch = "ultralytics", 1

    @gpu_lock.shared()
    def __init__(self, path: Path) -> None:
        try:
            self._model = ultralytics.YOLO(path)
            self._predict(np.zeros((64, 64, 3), np.uint8))
        except Exception as error:
            cause = str(error).strip().partition("\n")[0][:200]
            raise EngineError(f"Ultralytics cannot load {path}: {cause}") from error
        if self._model.task not in ("detect", "segment", "pose"):
            raise EngineError(f"{path} is for {self._model.task}, not for boxes or instance masks")
        predictor = self._model.predictor
        height, width = predictor.imgsz
        fixed = path.suffix.lower() != ".pt" and not predictor.model.dynamic
        self._fixed = (height, width) if fixed else None
        self._kinds = {index: kind_of(name) for index, name in predictor.model.names.items()}
        self.kinds = set(self._kinds.values())
        side = min(height, width * 9 / 16) if fixed else 0.75 * max(height, width)
        self.graph = Graph(path, "detector", max(round(side / _STRIDE), 6) * _STRIDE, _STRIDE)

    @gpu_lock.shared()
    def run(self, batch: Bytes, cache: VitCache | None = None) -> Bytes:
        return np.stack([self._labels(image) for image in batch])

    def _predict(self, image: Bytes) -> Any:
        options = {"conf": _CONFIDENCE, "max_det": _MOST_OBJECTS, "verbose": False, "save": False}
        size = {"imgsz": image.shape[:2]} if self._model.predictor else {}
        return self._model.predict(image, **options, **size)[0]

    def _labels(self, image: Bytes) -> Bytes:
        """The image is given at the model's own size, so that it is neither scaled nor shifted."""
        grid = image.shape[1] // _CELL, len(image) // _CELL
        rows, columns = self._fixed or image.shape[:2]
        scale = min(rows / len(image), columns / image.shape[1], 1)
        width, height = round(image.shape[1] * scale), round(len(image) * scale)
        padded = np.full((rows, columns, 3), _PADDING, np.uint8)
        padded[:height, :width] = shrink(image, (width, height))
        result = self._predict(padded)
        labels = np.zeros(grid[::-1], np.uint8)
        kinds = np.array([self._kinds[index] for index in result.boxes.cls.int().tolist()])
        sure = (kinds > 0) & (result.boxes.conf.cpu().numpy() > _SURE_CONFIDENCE)
        for value, chosen in ((VEHICLE, kinds == VEHICLE), (PERSON, kinds == PERSON), (SURE, sure)):
            covered = _covered(result, np.flatnonzero(chosen), padded.shape[:2])[:height, :width]
            cells = cv2.resize(_to_border(covered), grid, interpolation=cv2.INTER_AREA) > 0
            labels[cells] = labels[cells] | SURE if value == SURE else value
        return labels


def _covered(result: Any, chosen: Bytes, shape: tuple[int, ...]) -> Bytes:
    if result.masks is not None and len(chosen):
        return np.asarray(result.masks.data[chosen].amax(0).cpu(), np.uint8) * np.uint8(255)
    covered = np.zeros(shape, np.uint8)
    for left, top, right, bottom in result.boxes.xyxy[chosen].int().tolist():
        covered[top : bottom + 1, left : right + 1] = 255
    return covered


def _to_border(covered: Bytes) -> Bytes:
    """A mask of a cut-off object often stops a few pixels short of the frame's edge."""
    for view in (covered, covered[::-1], covered.T, covered.T[::-1]):
        view[: 2 * _CELL] = np.maximum.accumulate(view[2 * _CELL - 1 :: -1])[::-1]
    return covered
