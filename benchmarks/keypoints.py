"""SIFT matches between consecutive frames: raw, blurred, and cleaned with the COLMAP masks.

    python benchmarks/keypoints.py FOLDER FPS

FOLDER has images/ and masks/. Matches pass COLMAP's ratio test and a fundamental matrix at 4
pixels. One is on an object if either end is on a labelled person or vehicle, parked or not.
"""

import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes


def read(folder: Path) -> list[Bytes]:
    return [
        np.asarray(cv2.imread(str(p), cv2.IMREAD_GRAYSCALE)) for p in sorted(folder.glob("*.*"))
    ]


def matches(images: list[Bytes], masks: list[Bytes], objects: list[Bytes]) -> str:
    sift, matcher, found = cv2.SIFT.create(), cv2.BFMatcher(), []
    features = [sift.detectAndCompute(*pair) for pair in zip(images, masks, strict=True)]
    for index, ((points, ours), (others, theirs)) in enumerate(pairwise(features)):
        good = [a for a, b in matcher.knnMatch(ours, theirs, 2) if a.distance < 0.8 * b.distance]
        ends = np.array([[points[m.queryIdx].pt, others[m.trainIdx].pt] for m in good])
        inliers = cv2.findFundamentalMat(ends[:, 0], ends[:, 1], cv2.FM_RANSAC, 4.0)[1].ravel()
        for (x, y), (u, v) in ends[inliers > 0].astype(int):
            found.append(objects[index][y, x] or objects[index + 1][v, u])
    return f"{len(found) / (len(images) - 1):.0f} a pair, {np.mean(found):.2%} on objects"


def main() -> None:
    folder = Path(sys.argv[1])
    raw, objects = read(folder / "images"), [np.isin(m, (1, 2)) for m in read(folder / "masks")]
    with tempfile.TemporaryDirectory() as name:
        options = ["--fps", sys.argv[2], "--colmap"]
        subprocess.run(
            ["mfn", "clean", str(folder / "images"), f"{name}/out", *options], check=True
        )
        cleaned, masks = read(Path(name, "out")), read(Path(name, "out.colmap"))
    whole = [np.full_like(image, 255) for image in raw]
    blurred = [
        np.where(m, i, cv2.GaussianBlur(i, (0, 0), 6)) for i, m in zip(raw, masks, strict=True)
    ]
    print("raw:", matches(raw, whole, objects))
    print("blurred:", matches(blurred, whole, objects))
    print("cleaned, no masks:", matches(cleaned, whole, objects))
    print("cleaned, with masks:", matches(cleaned, masks, objects))


if __name__ == "__main__":
    main()
