from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfn_pipeline.errors import FrameError
from mfn_pipeline.holes import whole_cells
from mfn_pipeline.pixels import raw
from support import assert_cleaned, clean_message, difference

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


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_each_encoding_is_cleaned_and_other_bytes_are_identical(pipeline, street, encoding):
    message, at = message_of(street, encoding, padding=5, big=True)
    before = seen(message, message.data)
    truth = cv2.cvtColor(street, cv2.COLOR_BGR2GRAY)[..., None] if "mono" in encoding else street
    assert difference(before, truth) < 3
    data, provenance = clean_message(pipeline, message)
    assert_cleaned(before, seen(message, data))
    outside = np.append(provenance.ravel(), 0)[at] == 0
    assert np.array_equal(data[outside], message.data[outside])


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(
    st.integers(4, 13), st.integers(4, 13), st.integers(0, 3), st.booleans(), st.integers(0, 999)
)
def test_painting_replaces_every_sample_of_a_hole_and_no_other(
    encoding, height, width, padding, big, seed
):
    random = np.random.default_rng(seed)
    frame = random.integers(130, 256, size=(height, width, 3), dtype=np.uint8)
    message, at = message_of(frame, encoding, padding, big)
    data, colour = message.data.copy(), np.full_like(frame, (20, 60, 110))
    picture = raw.view(message, data)
    holes = whole_cells((random.random((height, width)) < 0.1) * np.uint8(255), picture.cell)
    picture.paint(colour, holes)
    inside = np.append(holes.ravel(), 0)[at] > 0
    assert np.array_equal(data[~inside], message.data[~inside])
    wanted = message_of(colour, encoding, padding, big)[0].data
    if not holes.all():
        assert np.abs(data.astype(int) - wanted)[inside].max(initial=0) <= 2


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_few_bits_in_a_word_look_like_eight_despite_hot_pixels(pipeline, street, bits):
    message, _ = message_of(street, "bgr16", bits=bits)
    message.data[:6] = 255
    assert difference(seen(message, message.data), street) < 0.01
    data, _ = clean_message(pipeline, message)
    assert data.view("<u2")[3:].max() < 2**bits


@pytest.mark.parametrize(
    ("encoding", "code"), [("uyvy", cv2.COLOR_YUV2BGR_UYVY), ("nv21", cv2.COLOR_YUV2BGR_NV21)]
)
def test_yuv_agrees_with_opencv(street, encoding, code):
    message, _ = message_of(street, encoding)
    shaped = message.data.reshape((576, 768, 2) if encoding == "uyvy" else (-1, 768))
    assert difference(seen(message, message.data), cv2.cvtColor(shaped, code)) < 1


def test_padding_that_holds_the_rest_of_a_frame_is_blanked(pipeline, street):
    message, _ = message_of(street, "bgr8")
    message.width = 500
    data, _ = clean_message(pipeline, message)
    assert not data.reshape(street.shape)[:, 500:].any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"encoding": "h264"}, "not a camera encoding"),
        ({"encoding": "16UC1"}, "not a camera encoding"),
        ({"data": np.zeros(999, np.uint8)}, "999 bytes"),
        ({"width": 769}, "do not make"),
        ({"width": 2**31, "height": 2**31}, "limit"),
        ({"width": 0}, "empty"),
    ],
)
def test_a_message_that_is_not_understood_is_refused(pipeline, street, change, cause):
    message = SimpleNamespace(**vars(message_of(street, "bgr8")[0]) | change)
    with pytest.raises(FrameError, match=cause):
        clean_message(pipeline, message)


@pytest.mark.parametrize("encoding", ["bgr8", "rgba8", "mono16", "bayer_rggb8"])
def test_messages_round_trip_with_cv_bridge(pipeline, street, encoding):
    bridge = pytest.importorskip("cv_bridge", exc_type=ImportError).CvBridge()
    samples = samples_of(street, encoding)[0].reshape(576, 768, -1).squeeze()
    samples = samples.astype(np.uint16) * 257 if encoding == "mono16" else samples.astype(np.uint8)
    message = bridge.cv2_to_imgmsg(samples, encoding)
    before = bridge.imgmsg_to_cv2(message).copy()
    message.data = clean_message(pipeline, message)[0].tobytes()
    assert_cleaned(before, bridge.imgmsg_to_cv2(message))
