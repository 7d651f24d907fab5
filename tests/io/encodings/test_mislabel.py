import io
import zlib

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings import raw
from raw_frames import ENCODINGS, TINTS, labelled, message_of, samples_of, seen, unusual
from support import assert_cleaned, clean_message, difference


def buffer_with(content, encoding, stale=0):
    message, _ = message_of(np.zeros((240, 320, 3), np.uint8), encoding)
    message.data[:] = stale
    message.data[: len(content)] = np.frombuffer(content, np.uint8)
    return message


def refused(message, cause):
    with pytest.raises(FrameError, match=cause):
        seen(message, message.data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF", "WebP", "GIF", "PPM", "JPEG2000"])
@pytest.mark.parametrize("encoding", ["yuv422", "mono8", "rgb16", "nv12"])
@pytest.mark.parametrize("prefix", [0, 13, 4096])
def test_a_file_in_a_raw_buffer_is_withheld(street, kind, encoding, prefix):
    file = io.BytesIO()
    Image.fromarray(street[100:180, 600:700]).save(file, kind)
    message = buffer_with(b"\x0c" * prefix + file.getvalue(), encoding, stale=128)
    refused(message, f"holds {kind[:4].replace('PPM', 'PNM')}")


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_every_packet_of_a_video_stream_is_withheld(clip, codec):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt = 384, 288, "yuv420p"
    encoder.options = {"crf": "18", "preset": "ultrafast"}
    frames = [av.VideoFrame.from_ndarray(frame[:288, 384:].copy(), "bgr24") for frame in clip[:3]]
    for packet in [packet for frame in [*frames, None] for packet in encoder.encode(frame)]:
        refused(buffer_with(bytes(packet), "yuyv", stale=128), r"holds H\.26[45]")


def test_any_other_compressed_data_is_withheld(street):
    refused(buffer_with(zlib.compress(street[:99, :99].tobytes()), "bgr8"), "compressed data")


@pytest.mark.parametrize("tint", [*TINTS, None])
@pytest.mark.parametrize("gain", [1, 0.15])
@pytest.mark.parametrize("true", ["uyvy", "yuyv"])
def test_packed_yuv_is_read_as_what_it_is_under_either_label(street, tint, gain, true):
    scene = street * tint if tint else street[..., 1:2].repeat(3, 2)
    frame = (scene[::2, ::2] * gain).astype(np.uint8)
    message, _ = message_of(frame, true)
    for message.encoding in ("uyvy", "yuyv"):
        assert difference(seen(message, message.data), frame) < 5


def test_yuyv_under_the_name_of_uyvy_is_cleaned(pipeline, street):
    message, _ = message_of(street, "yuyv")
    mislabelled = labelled(message.data.reshape(576, 768, 2), "yuv422")
    data, _ = clean_message(pipeline, mislabelled)
    assert_cleaned(seen(message, message.data), seen(message, data))


@pytest.mark.parametrize("encoding", ["mono16", "bayer_grbg16", "rgb16"])
@pytest.mark.parametrize("bits", [10, 12, 15])
@pytest.mark.parametrize("big", [False, True])
def test_a_wrong_byte_order_is_read_as_what_it_is(street, encoding, bits, big):
    message, _ = message_of(street[::2, ::2], encoding, big=big, bits=bits)
    right = seen(message, message.data)
    message.is_bigendian = not big
    assert np.array_equal(seen(message, message.data), right)


def strided(street, extra):
    wider = np.pad(street, ((0, 0), (0, extra), (0, 0)))
    return labelled(wider.ravel()[: street.size].reshape(street.shape), "bgr8")


MISLABELLED = {
    "width and height swapped": (lambda f: labelled(f.reshape(768, 576, 3), "bgr8"), "rows"),
    "a slightly wider stride": (lambda f: strided(f, 2), "rows"),
    "a wider stride": (lambda f: strided(f, 32), "rows"),
    "planar colour": (lambda f: labelled(f.transpose(2, 0, 1).reshape(f.shape), "rgb8"), "planes"),
    "four channels as three": (
        lambda f: labelled(cv2.cvtColor(f, cv2.COLOR_BGR2BGRA), "bgr8"),
        "4 samples",
    ),
    "colour as grey": (lambda f: labelled(f, "mono8"), "3 samples"),
    "packed 4:4:4 as planes": (
        lambda f: labelled(cv2.cvtColor(f, cv2.COLOR_BGR2YUV), "nv24"),
        "3 samples",
    ),
    "I420 as NV12": (
        lambda f: labelled(cv2.cvtColor(f, cv2.COLOR_BGR2YUV_I420), "nv12", height=576),
        "planes",
    ),
    "YUYV as grey": (
        lambda f: labelled(cv2.cvtColor(f, cv2.COLOR_BGR2YUV_YUY2), "mono16"),
        "packed YUV",
    ),
}


@pytest.mark.parametrize("fault", MISLABELLED)
def test_another_layout_is_withheld(street, fault):
    make, cause = MISLABELLED[fault]
    refused(make(street), cause)


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(st.integers(0, 10**6), st.sampled_from([10, 12, 16]))
def test_unusual_frames_are_read_as_labelled(street, encoding, seed, bits):
    message, _ = message_of(unusual(street, seed), encoding, bits=bits)
    picture = raw.view(message, message.data)
    first = picture.planes[0].samples
    assert first.dtype.byteorder != ">"
    if encoding in ("uyvy", "yuyv") and first.std() > 1:
        assert np.shares_memory(first, message.data[encoding.index("y") :: 2])


@given(st.integers(0, 10**6))
def test_a_mosaic_that_is_sent_as_grey_passes(street, seed):
    mosaic = samples_of(unusual(street, seed), "bayer_rggb8")[0].astype(np.uint8)
    message = labelled(mosaic, "mono8")
    assert np.array_equal(seen(message, message.data)[..., 0], mosaic)
