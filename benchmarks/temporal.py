"""Masks that hold, and flicker, on a labelled sequence.

    python benchmarks/temporal.py FOLDER FPS

FOLDER has images/ and masks/ (1 person, 2 vehicle). An object is a connected region at least 6% of
the frame high, and is covered if 90% of it is replaced.
"""

import sys
from dataclasses import replace
from itertools import compress
from pathlib import Path

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Labels
from mfn_pipeline.camera.cleaned import Cleaned
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.stages.grid import coordinates, sample
from mfn_pipeline.stages.records import Frame
from mfn_pipeline.tiles import boxes_of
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


def spoilt(found: list[Labels], clip: bool) -> list[Labels]:
    """In a random fifth of the frames, in runs of up to three, nothing is found.

    With `clip`, each object loses only its upper half there.
    """
    random, lost = np.random.default_rng(0), np.zeros(len(found), bool)
    while lost.mean() < 0.2:
        start, length = int(random.integers(1, len(found) - 3)), int(random.integers(1, 4))
        if not lost[start - 1 : start + length + 1].any():
            lost[start : start + length] = True
    results = [labels.copy() for labels in found]
    for labels in compress(results, lost):
        for box in boxes_of(labels):
            labels[box._replace(height=box.height // (1 + clip)).slices] = 0
    return results


def main() -> None:
    folder, fps, pipeline = Path(sys.argv[1]), float(sys.argv[2]), Pipeline()
    images = [np.asarray(cv2.imread(str(p))) for p in sorted(folder.glob("images/*"))]
    truths = [np.asarray(cv2.imread(str(p), 0)) for p in sorted(folder.glob("masks/*"))]
    found = pipeline.detector.graded(images)

    def frames(labels: list[Labels]) -> list[Frame]:
        pairs = zip(images, labels, strict=True)
        return [replace(Camera().frame(image), labels=given) for image, given in pairs]

    def run(labels: list[Labels], offline: bool) -> list[Cleaned]:
        loop, timed = pipeline.camera_pipeline(), list(enumerate(frames(labels)))
        if not offline:
            return [loop.clean(frame, index / fps) for index, frame in timed]
        waiting = [loop.start(frame, index / fps).analyse() for index, frame in timed]
        return [pending.finish() for pending in waiting]

    stills = [pipeline.camera_pipeline().clean(frame, 0) for frame in frames(found)]
    holes = [still.provenance for still in stills]
    print(f"stills: covered {covered(stills, truths):.4f}, flicker {flicker(stills, holes):.1f}")
    for name, offline in (("offline", True), ("live", False)):
        results = run(found, offline)
        blanked, clipped = (covered(run(spoilt(found, c), offline), truths) for c in (False, True))
        print(
            f"{name}: covered {covered(results, truths):.4f}, "
            f"flicker {flicker(results, holes):.1f}, "
            f"covered when blanked {blanked:.4f} and when clipped {clipped:.4f}"
        )


if __name__ == "__main__":
    main()
