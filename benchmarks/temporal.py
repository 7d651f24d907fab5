"""Masks that hold, and flicker, on a labelled sequence.

    python benchmarks/temporal.py FOLDER FPS

FOLDER has images/ and masks/ (1 person, 2 vehicle). An object is a connected region at least 6% of
the frame high, and is covered if 90% of it is replaced.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.frame import Cleaned, Frame
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.stages.fields import coordinates, sample
from mfn_training.evaluation.privacy import Recall


def covered(results: list[Cleaned], labels: list[Bytes]) -> float:
    recall = Recall()
    for result, label in zip(results, labels, strict=True):
        recall.add(label, result.provenance)
    return float(recall.result()["objects"])


def flicker(results: list[Cleaned], holes: list[Bytes]) -> float:
    """Mean squared change inside holes, after warping by the flow of the results themselves."""
    solver, errors = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), []
    for index in range(1, len(results)):
        now, before = results[index].image, results[index - 1].image
        greys = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (now, before)]
        places = coordinates(*now.shape[:2]) + solver.calc(*greys, None)  # type: ignore[call-overload]
        inside = (holes[index] > 0) & (sample(holes[index - 1], places, cv2.BORDER_CONSTANT) == 255)
        errors.append(((now - sample(before, places).astype(float))[inside] ** 2).ravel())
    return float(np.concatenate(errors).mean())


def blanked(views: list[Frame]) -> list[Frame]:
    """The detector finds nothing in a random fifth of the frames, in runs of up to three."""
    random, lost = np.random.default_rng(0), np.zeros(len(views), bool)
    while lost.mean() < 0.2:
        start, length = int(random.integers(1, len(views) - 3)), int(random.integers(1, 4))
        if not lost[start - 1 : start + length + 1].any():
            lost[start : start + length] = True
    return [
        replace(v, found=partial(np.zeros_like, v.labels)) if gone else v
        for v, gone in zip(views, lost, strict=True)
    ]


def main() -> None:
    folder, fps, pipeline = Path(sys.argv[1]), float(sys.argv[2]), Pipeline()
    views = [
        pipeline.detect(np.asarray(cv2.imread(str(p)))) for p in sorted(folder.glob("images/*"))
    ]
    labels = [np.asarray(cv2.imread(str(p), 0)) for p in sorted(folder.glob("masks/*"))]
    stills = [pipeline.camera_pipeline().clean(view, 0) for view in views]

    def run(given: list[Frame], offline: bool) -> list[Cleaned]:
        sequence = pipeline.camera_pipeline()
        if not offline:
            return [sequence.clean(view, index / fps) for index, view in enumerate(given)]
        shots = [sequence.add(view, index / fps) for index, view in enumerate(given)]
        return [sequence.finish(shot) for shot in shots]

    holes = [still.provenance for still in stills]
    print(f"stills: covered {covered(stills, labels):.4f}, flicker {flicker(stills, holes):.1f}")
    for name, offline in (("offline", True), ("live", False)):
        results = run(views, offline)
        print(
            f"{name}: covered {covered(results, labels):.4f}, "
            f"flicker {flicker(results, holes):.1f}, "
            f"covered when blanked {covered(run(blanked(views), offline), labels):.4f}"
        )


if __name__ == "__main__":
    main()
