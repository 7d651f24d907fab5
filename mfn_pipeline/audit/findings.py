"""Which detector audits, and what it has to see for a finding."""

import importlib.util
from dataclasses import dataclass

import cv2
import numpy as np

from mfn_model import files
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.networks import exported_path
from mfn_pipeline.classes import NAMES
from mfn_pipeline.stages.detect.detector import Detector
from mfn_pipeline.tiles import Box, boxes_of, shrink

LEAST_SHARE, LEAST_PIXELS = 0.06, 60
"""An object counts if it is this share of the frame's short side high, or this many pixels."""
_SURE_PART = 0.8
"""Of its height: no detector is sure of an outline."""


@dataclass(frozen=True)
class Finding:
    kind: str
    box: Box


def strongest_detector() -> str:
    """`accurate` where its graph is there, or can be exported."""
    can_export = all(map(importlib.util.find_spec, ("torch", "timm", "onnxscript")))
    return (
        "accurate" if can_export or exported_path(files.DETECTORS["accurate"]).exists() else "fast"
    )


def detect(detector: Detector, frame: Bytes, bonnet: Bytes | None) -> tuple[list[Finding], Bytes]:
    """The findings, and every label, on the detector's grid.

    Cleaning takes the faintest doubt for an object. A finding needs the detector to be sure, both
    of the frame and of its mirror image.
    """
    graded = detector.graded([frame])[0]
    labels, sure = graded % files.SURE, graded >= files.SURE
    if bonnet is not None:
        kept = cv2.dilate(shrink(bonnet, labels.shape[::-1]), np.ones((3, 3))) > 0
        sure &= ~kept | (labels == files.PERSON)
    scale = np.tile(np.divide(frame.shape[:2], labels.shape)[::-1], 2)
    least = _SURE_PART * min(LEAST_SHARE * min(frame.shape[:2]), LEAST_PIXELS) / scale[1]

    def large(cells: Bytes) -> list[Box]:
        return [box for box in boxes_of(cells.view(np.uint8)) if box.height >= least]

    if not large(sure):
        return [], labels
    mirrored, findings = detector.graded([cv2.flip(frame, 1)])[0][:, ::-1], []
    sure &= mirrored >= files.SURE
    for box in large(sure):
        kind = int(np.bincount(labels[box.slices][sure[box.slices]]).argmax())
        findings.append(Finding(NAMES[kind], Box(*np.rint(box * scale).astype(int).tolist())))
    return findings, labels | mirrored
