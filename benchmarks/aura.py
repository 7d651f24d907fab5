"""AURA against fixed dilations on pasted shadows, and its budget against the paper's 2,000 samples.

    python benchmarks/aura.py shadows LABELLED EMPTY_STREETS... [--seed N]
    python benchmarks/aura.py budget LABELLED

Folders have images/; LABELLED also has masks/ (1 person, 2 vehicle), and gives the cut-outs.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.stages.aura.keyframes import scene_of, window_of
from mfn_pipeline.stages.aura.search import EFFORTS, search
from mfn_pipeline.stages.holes import open_holes
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.tiles import Box, boxes_of

SCENES, SEARCHES = 100, 10
DILATIONS = [(r, r) for r in (0, 0.05, 0.1, 0.2, 0.3)] + [
    (side, down) for side in (0, 0.1, 0.25, 0.5) for down in (0.05, 0.1, 0.2, 0.3)
]
"""Sideways and downwards, as shares of the object's height."""


def images(folder: Path) -> Iterator[tuple[Path, Bytes]]:
    for path in sorted(folder.glob("images/*")):
        yield path, np.asarray(cv2.imread(str(path)))


def cutouts(folder: Path) -> Iterator[tuple[Bytes, Bytes]]:
    for path, image in images(folder):
        label = np.asarray(cv2.imread(str(folder / "masks" / f"{path.stem}.png"), 0))
        for mask in ((label == kind) * np.uint8(255) for kind in (1, 2)):
            for box in boxes_of(mask):
                if box.height > 45 and box.width < 2 * box.height and mask[box.slices].mean() > 110:
                    yield image[box.slices], mask[box.slices]


def paste(
    street: Bytes, cutout: tuple[Bytes, Bytes], random: np.random.Generator
) -> tuple[Bytes, Bytes]:
    """The street with the object and its shadow (a sheared silhouette), and the object's mask."""
    height, width = street.shape[:2]
    scale = random.uniform(0.13, 0.25) * height / len(cutout[1])
    x, base = random.uniform(0.35, 0.55) * width, random.uniform(0.68, 0.82) * height

    def placed(layer: Bytes, shear: float, rise: float) -> Bytes:
        size = scale * len(layer)
        warp = np.array(
            [[scale, -shear * scale, x + shear * size], [0, rise * scale, base - rise * size]]
        )
        return cv2.warpAffine(layer, warp, (width, height))

    sharp = placed(cutout[1], random.uniform(-0.9, 0.9), -random.uniform(0.1, 0.45)) / 255
    shadow = cv2.GaussianBlur(sharp, (0, 0), random.uniform(0.7, 3))[..., None]
    light = random.uniform(0.3, 0.7) * np.array([random.uniform(1, 1.2), 1, random.uniform(0.9, 1)])
    mask = (placed(cutout[1], 0, 1) > 127) * np.uint8(255)
    shaded = (street * (1 - shadow * (1 - light))).astype(np.uint8)
    return cv2.copyTo(placed(cutout[0], 0, 1), mask, shaded), mask


def shadows(pipeline: Pipeline, folders: list[Path], seed: int) -> None:
    random, objects = np.random.default_rng(seed), list(cutouts(folders[0]))
    streets = [image for folder in folders[1:] for _, image in images(folder)]
    errors, margin = defaultdict(list), pipeline.settings.margin
    for _ in range(SCENES):
        street = streets[random.integers(len(streets))]
        frame, mask = paste(street, objects[random.integers(len(objects))], random)
        # Every method starts from the true outline, with the usual margin.
        grid, box = pipeline.detector([frame])[0].shape, Box.around(mask)
        labels = (cv2.resize(mask, grid[::-1], interpolation=cv2.INTER_AREA) > 0) * np.uint8(2)
        state = FrameState(replace(Camera().frame(frame), labels=labels), 0, margin, labels)
        open_holes(state)
        results = {"AURA": pipeline.camera_pipeline().clean(state.frame, 0).image}
        for index, (side, down) in enumerate(DILATIONS):
            across, below = round(side * box.height), round(down * box.height)
            above = below if index < 5 else 0
            kernel = np.ones((above + below + 1, 2 * across + 1), np.uint8)
            holes = cv2.dilate(state.holes, kernel, anchor=(across, below))
            results[f"{'even' if index < 5 else 'downward'} {side} {down}"] = pipeline.filler(
                frame, holes
            )
        around = window_of(box).grown(box.height // 4, frame.shape).slices
        for name, result in results.items():
            errors[name].append(((result[around] - street[around].astype(float)) ** 2).mean())
    ranked = sorted(errors, key=lambda name: np.mean(errors[name]))
    for name in dict.fromkeys([*ranked[:4], "AURA", "even 0 0"]):
        print(f"{name}: mean squared error {np.mean(errors[name]):.1f}")


def budget(pipeline: Pipeline, folder: Path) -> None:
    """The largest object of each frame, in the first frames that have one of a useful size."""
    rows: list[list[list[float]]] = []
    for _, frame in images(folder):
        holes = pipeline.holes(frame)
        boxes = [b for b in boxes_of(holes) if 0.15 < b.height / len(frame) < 0.5]
        if boxes and len(rows) < SEARCHES:
            scene = scene_of(frame, holes, boxes[0], pipeline.filler.tile)
            found = [search(scene, EFFORTS[e], pipeline.filler, pipeline.detector) for e in EFFORTS]
            rows.append([[outcome.gain, outcome.evaluations] for outcome in found])
            print(np.round(rows[-1], 5).tolist(), flush=True)
    gains, evaluations = np.sum(rows, 0).T
    share, saving = gains[0] / gains[1], evaluations[1] / evaluations[0]
    print(f"{share:.1%} of the gain from 1/{saving:.0f} of the evaluations")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=("shadows", "budget"))
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.check == "shadows":
        shadows(Pipeline(), args.folders, args.seed)
    else:
        budget(Pipeline(), args.folders[0])


if __name__ == "__main__":
    main()
