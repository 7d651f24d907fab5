"""What a user might run instead."""

from pathlib import Path

import cv2
import numpy as np

from interfaces import Figures, frame_by_frame
from mfn_model import files
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.pipeline import Pipeline

_PAPER_FRAMES = 5


def _our_masks(frames: list[Bytes]) -> list[Bytes]:
    pipeline = Pipeline()
    return [pipeline.holes(frame) for frame in frames]


def yolo_and_telea(frames: list[Bytes], folder: Path) -> Figures:
    """YOLO11n-seg is untrained, so it spends nothing on masks; Telea fills the detector's."""
    import torch

    from mfn_pipeline.engines.ultralytics_engine import ultralytics  # type: ignore[attr-defined]

    masks, model = _our_masks(frames), ultralytics.YOLO("yolo11n-seg.yaml")
    model.predict(frames[0], verbose=False)
    torch.set_num_threads(cv2.getNumberOfCPUs())  # Ultralytics leaves a core unused.

    def work(index: int) -> None:
        model.predict(frames[index], verbose=False)
        cv2.inpaint(frames[index], masks[index], 3, cv2.INPAINT_TELEA)

    return frame_by_frame(work, len(frames))


def papers_way(frames: list[Bytes], folder: Path) -> Figures:
    """The shipped networks, eager and in float32, on every pixel. MFN's square has as many."""
    from mfn_pipeline.engines.torch_engine import ReferenceEngine

    detector, inpainter = map(ReferenceEngine, (files.DETECTORS["fast"], files.INPAINTER))
    height, width = frames[0].shape[:2]
    side = int((height * width) ** 0.5) // 64 * 64

    def work(index: int) -> None:
        labels = detector.run(
            cv2.resize(frames[index], (width // 32 * 32, height // 32 * 32))[None]
        )
        square = np.dstack(
            [cv2.resize(layer, (side, side)) for layer in (frames[index], labels[0])]
        )
        cv2.resize(inpainter.run(square[None])[0], (width, height))

    return frame_by_frame(work, _PAPER_FRAMES, warm_up=1)
