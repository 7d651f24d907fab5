"""The detector on degraded copies of labelled pictures, and on small people in large frames.

    python benchmarks/robustness.py LABELLED... [--streets FOLDER] [--detector NAME]

LABELLED has images/ and masks/. People cut out of it are pasted into the pictures of `--streets`.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from mfn_model.files import PERSON
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.settings import Settings
from mfn_pipeline.tiles import shrink
from mfn_training.data.corpus import scan
from mfn_training.data.cutouts import Cutout, cutouts_in
from mfn_training.data.layouts import UNKNOWN
from mfn_training.evaluation.privacy import Recall

TALL, PER_FRAME, FRAMES = 80, 8, 25
Pair = tuple[Bytes, Bytes]


def fisheye(image: Bytes, mask: Bytes) -> Pair:
    """Barrel distortion: the corners show what was 40% further out."""
    centre = np.array(mask.shape[::-1]) / 2
    rays = np.indices(mask.shape[::-1]).T - centre
    reach = (rays**2).sum(2, keepdims=True) / (centre**2).sum()
    places = np.ascontiguousarray(centre + rays * (1 + 0.4 * reach), np.float32)
    warped = cv2.remap(mask, places, None, cv2.INTER_NEAREST, borderValue=UNKNOWN)
    return cv2.remap(image, places, None, cv2.INTER_LINEAR), warped


def jpeg(image: Bytes) -> Bytes:
    return np.asarray(
        cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 30])[1], 1)
    )


CHANGES: dict[str, Callable[[Bytes, Bytes], Pair]] = {
    "unchanged": lambda image, mask: (image, mask),
    "a quarter as bright": lambda image, mask: (image // 4, mask),
    "grey": lambda image, mask: (np.dstack([cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)] * 3), mask),
    "blurred, sigma 1.5": lambda image, mask: (cv2.GaussianBlur(image, (0, 0), 1.5), mask),
    "fisheye": fisheye,
    "JPEG 30": lambda image, mask: (jpeg(image), mask),
}


def small_people(
    pipeline: Pipeline, people: list[Cutout], streets: list[Bytes], rows: int
) -> float:
    random, covered, columns = np.random.default_rng(0), [], rows * 16 // 9
    for index in random.integers(len(streets), size=FRAMES):
        frame, places = cv2.resize(streets[index], (columns, rows)), []
        for slot in range(PER_FRAME):
            person = people[random.integers(len(people))]
            size = round(TALL * person.shape.shape[1] / len(person.shape)), TALL
            x = int((slot + 0.6 * random.random()) * columns / PER_FRAME)
            y = int(random.uniform(0.45, 0.8) * rows)
            at, shape = np.s_[y : y + TALL, x : x + size[0]], shrink(person.shape, size) > 127
            frame[at][shape] = shrink(person.image, size)[shape]
            places.append((at, shape))
        holes = pipeline.holes(frame) > 0
        covered += [holes[at][shape].mean() >= 0.9 for at, shape in places]
    return float(np.mean(covered))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("labelled", type=Path, nargs="+")
    parser.add_argument("--streets", type=Path)
    parser.add_argument("--detector", default="fast")
    args = parser.parse_args()
    pipeline, people = Pipeline(Settings(detector=args.detector)), []
    for folder in args.labelled:
        pairs = [(image, p.classes(image.shape)) for p in scan([folder]) for image in [p.read()]]
        for name, change in CHANGES.items():
            recall = Recall()
            for image, mask in (change(*pair) for pair in pairs):
                recall.add(mask, pipeline.holes(image))
            figures = (f"{key} {recall.result()[key]:.3f}" for key in ("objects", "background"))
            print(f"{folder.name}, {name}:", *figures, flush=True)
        found = (found for image, mask in pairs for found in cutouts_in(image, mask, [PERSON]))
        people += [c for _, c in found if len(c.shape) >= max(48, 1.5 * c.shape.shape[1])]
    for rows in (1080, 2160) if args.streets else ():
        share = small_people(pipeline, people, [p.read() for p in scan([args.streets])], rows)
        print(f"people {TALL} pixels tall in {rows} rows: {share:.3f} of {FRAMES * PER_FRAME}")


if __name__ == "__main__":
    main()
