"""Small drives with marked objects, whose masks the tests choose in place of a detector's."""

from dataclasses import replace

import cv2
import numpy as np

from mfn_model import files
from mfn_pipeline.camera.mounting import Camera

HEIGHT, WIDTH = 288, 384
LABEL_GRID = 150, 112


def seen(image, mask, given=False, camera=None, label=files.VEHICLE + files.SURE):
    """A frame in which exactly `mask` was detected, or was given."""
    if given:
        return Camera().frame(image, mask)
    found = cv2.resize(mask, LABEL_GRID, interpolation=cv2.INTER_AREA) > 0
    return replace((camera or Camera()).frame(image), labels=found * np.uint8(label))


def rectangle(left, top, width, height):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[top : top + height, left : left + width] = 255
    return mask


def grey_drive(street, count, zoom=1.015):
    """With no colour at all, so that the faintest trace of a coloured mark shows."""
    grey = cv2.cvtColor(cv2.cvtColor(street, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    warps = (cv2.getRotationMatrix2D((WIDTH / 2, 60), 0, zoom**index) for index in range(count))
    return [cv2.warpAffine(grey[:HEIGHT, :WIDTH], warp, (WIDTH, HEIGHT)) for warp in warps]


def with_car(frame, left, top, width, height):
    """A grey car whose texture moves with it, and its mask."""
    texture = np.random.default_rng(0).integers(20, 230, (8, 10), np.uint8)
    picture = frame.copy()
    picture[top : top + height, left : left + width] = cv2.resize(texture, (width, height))[
        ..., None
    ]
    return picture, rectangle(left, top, width, height)


def magenta(image):
    """By how many levels each pixel leans that way."""
    blue, green, red = cv2.split(image.astype(np.int16))
    return np.minimum(blue, red) - green


def run(pipeline, frames, offline=True, times=None):
    loop, times = pipeline.camera_pipeline(), times or [i / 10 for i in range(len(frames))]
    pairs = list(zip(frames, times, strict=True))
    if not offline:
        return [loop.clean(*pair) for pair in pairs]
    return [pending.finish() for pending in [loop.start(*pair).analyse() for pair in pairs]]
