from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings import raw
from mfn_pipeline.stages.holes import whole_cells
from raw_frames import ENCODINGS, labelled, message_of, samples_of, seen
from support import assert_cleaned, clean_message, difference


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


@pytest.mark.parametrize("encoding", ["mono8", "bgr8", "bayer_rggb16", "yuyv", "nv12"])
@pytest.mark.parametrize("cut", [2, 16, 268])
def test_padding_that_holds_the_rest_of_a_frame_is_blanked(street, encoding, cut):
    message, at = message_of(street, encoding)
    message.width -= cut
    data, outside = message.data.copy(), at % 768 >= message.width
    assert raw.view(message, data).blanked
    assert not data[outside].any() and not raw.view(message, data).blanked
    assert np.array_equal(data[~outside], message.data[~outside])


def planes_of(street, encoding, stride=768, rows=568, size=0):
    """568 rows of both planes, with noise wherever the buffer holds no sample."""
    luma, chroma = np.split(message_of(street[:568], encoding)[0].data, [568 * 768])
    wide = 2 if encoding == "nv24" else 1
    chroma = chroma.reshape(-1, wide * 768)
    data = np.random.default_rng(0).integers(1, 256, size or 9 * stride * rows, np.uint8)
    data[: 568 * stride].reshape(568, -1)[:, :768] = luma.reshape(568, -1)
    area = data[rows * stride :][: len(chroma) * wide * stride].reshape(len(chroma), -1)
    area[:, : wide * 768] = chroma
    return data[: size or (3 * stride * rows * wide // 2)], len(luma) + chroma.size


@pytest.mark.parametrize(
    ("encoding", "height", "step", "buffer"),
    [
        ("nv21", 568, 1152, {}),
        ("nv21", 568, 1248, {"stride": 832}),
        ("nv21", 568, 1536, {}),
        ("nv21", 568, 1536, {"size": 568 * 1536}),
        ("nv21", 568, 1536, {"stride": 1536}),
        ("nv21", 852, 768, {}),
        ("nv12", 852, 1536, {"stride": 1536}),
        ("nv12", 568, 832, {"stride": 832, "rows": 576}),
        ("nv12", 568, 768, {"size": 160 * 4096}),
        ("nv24", 568, 2304, {}),
        ("nv24", 568, 1536, {}),
        ("nv24", 1704, 768, {}),
        ("nv24", 568, 832, {"stride": 832}),
    ],
)
def test_each_way_to_describe_two_planes(street, encoding, height, step, buffer):
    data, samples = planes_of(street, encoding, **buffer)
    message = labelled(street, encoding, height=height, step=step)
    picture = raw.view(message, data)
    assert difference(picture.bgr, street[:568]) < 3
    assert np.count_nonzero(data) == samples
    picture.paint(street[:568, ::-1].copy(), np.full((568, 768), 255, np.uint8))
    assert difference(seen(message, data), street[:568, ::-1]) < 4


@pytest.mark.parametrize("encoding", ["nv21", "nv24"])
def test_a_luma_plane_alone_is_not_taken_for_two_planes(street, encoding):
    message = labelled(cv2.cvtColor(street, cv2.COLOR_BGR2GRAY), encoding)
    with pytest.raises(FrameError, match="do not make"):
        seen(message, message.data)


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
