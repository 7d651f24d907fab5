"""What cameras put in a `sensor_msgs/Image`, made without the code that reads it."""

from types import SimpleNamespace

import cv2
import numpy as np

from mfn_pipeline.io.encodings import raw

ORDERS = [
    "mono",
    "rgb",
    "bgr",
    "rgba",
    "bgra",
    "bayer_rggb",
    "bayer_bggr",
    "bayer_gbrg",
    "bayer_grbg",
]
YUV = ["yuv422", "yuv422_yuy2", "uyvy", "yuyv", "nv12", "nv21", "nv24"]
ENCODINGS = [f"{order}{bits}" for order in ORDERS for bits in (8, 16)] + YUV


def samples_of(bgr, encoding):
    """The rows of a camera's output, and the index of the pixel that each sample is taken at."""
    height, width = bgr.shape[:2]
    at = np.arange(height * width).reshape(height, width)
    if encoding in YUV:
        y, v, u = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb).astype(float))
        y, u, v = 16 + y * 219 / 255, 128 + (u - 128) * 224 / 255, 128 + (v - 128) * 224 / 255
        if encoding == "nv24":
            pairs = [np.dstack(p).reshape(2 * height, width) for p in ((u, v), (at, at))]
            return np.vstack([y, pairs[0]]), np.vstack([at, pairs[1]])
        first, second = (v, u) if encoding == "nv21" else (u, v)
        chroma = np.where(np.arange(width) % 2, np.roll(second, 1, 1), first)
        if encoding.startswith("nv"):
            return np.vstack([y, chroma[::2]]), np.vstack([at, at[::2]])
        layers = (chroma, y) if encoding in ("yuv422", "uyvy") else (y, chroma)
        return np.dstack(layers).reshape(height, -1), at.repeat(2, 1)
    order = encoding.rstrip("168")
    if order == "mono":
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), at
    if order.startswith("bayer"):
        mosaic = np.zeros((height, width))
        for index, name in enumerate(order[-4:]):
            site = np.s_[index // 2 :: 2, index % 2 :: 2]
            mosaic[site] = bgr[..., "bgr".index(name)][site]
        return mosaic, at
    layers = [bgr[..., "bgr".index(c)] if c != "a" else np.full_like(at, 255) for c in order]
    return np.dstack(layers).reshape(height, -1), at.repeat(len(order), 1)


def message_of(bgr, encoding, padding=0, big=False, bits=16):
    samples, at = samples_of(bgr, encoding)
    if encoding.endswith("16"):
        samples = np.round(samples * ((2**bits - 1) / 255)).astype(">u2" if big else "<u2")
        rows, at = samples.view(np.uint8), at.repeat(2, 1)
    else:
        rows = np.round(samples).astype(np.uint8)
    padding = 0 if encoding == "nv24" else padding
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=7)
    height, width = bgr.shape[:2]
    fields = {
        "encoding": encoding,
        "is_bigendian": big,
        "step": rows.shape[1],
        "data": rows.ravel(),
    }
    at = np.pad(at, ((0, 0), (0, padding)), constant_values=-1)
    if encoding in ("nv12", "nv21") and width % 2 and padding:  # The last chroma pair is whole.
        partner = samples_of(np.pad(bgr, ((0, 0), (0, 1), (0, 0)), "edge"), encoding)[0]
        rows[height:, width], at[height:, width] = (
            partner[height:, -1].round(),
            at[height:, width - 1],
        )
    return SimpleNamespace(height=height, width=width, **fields), at.ravel()


def seen(message, data):
    return raw.view(message, data.copy()).bgr


def labelled(samples, encoding, **fields):
    """Any array's bytes under any label. Its shape gives the fields that are left out."""
    rows = np.ascontiguousarray(samples).view(np.uint8).reshape(len(samples), -1)
    shape = {"height": len(rows), "width": samples.shape[1], "step": rows.shape[1]}
    return SimpleNamespace(
        **shape | {"encoding": encoding, "is_bigendian": False, "data": rows.ravel()} | fields
    )


def likeness(first, second):
    """The correlation of two pictures' brightness."""
    return np.corrcoef(*(cv2.cvtColor(x, cv2.COLOR_BGR2GRAY).ravel() for x in (first, second)))[
        0, 1
    ]


TINTS = [(1, 1, 1), (1, 0, 0), (0, 1, 0), (0, 0.1, 1), (1, 0.1, 1), (0, 0.7, 1)]


def unusual(street, seed):
    """A piece of the street that may be grey, tinted, dark, flat, noisy or flickering."""
    random = np.random.default_rng(seed)
    top, left = random.integers(0, 400, 2)
    piece = street[top : top + 120, left : left + 192].astype(float)
    piece = piece if random.random() < 0.8 else piece[..., 1:2]
    piece = piece * TINTS[random.integers(len(TINTS))] if piece.shape[2] == 3 else piece
    frame = piece * random.choice([0, 0.05, 1, 1]) + random.choice([0, 0, 16, 128])
    frame = frame + random.normal(0, random.choice([0, 0, 2, 40, 400]), (120, 192, 3))
    frame += random.normal(0, random.choice([0, 0, 8]), (120, 1, 1))
    return frame.clip(0, 255).astype(np.uint8)
