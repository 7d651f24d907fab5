"""The video codec alone, on small frames and with no networks."""

from functools import cache
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.codec import TopicCodec
from mfn_pipeline.io.messages import provenance_topic
from mfn_pipeline.samples import CLIP, read_frames
from packets import bgr, decode_packets, encode_packets
from support import difference

CODECS = ["h264", "h265"]
GOP = 7
STREAMS = {
    "plain": {},
    "B-frames": {"b_frames": 2},
    "open GOP": {"b_frames": 3, "extra": ":open-gop=1"},
    "slices": {"extra": ":slices=2:ref=3"},
}


@cache
def panning():
    small = [cv2.resize(frame, (192, 128)) for frame in read_frames(CLIP)]
    return [np.roll(frame, 3 * number, 1) for number, frame in enumerate(small)]


@cache
def stream(codec, kind="plain"):
    packets = encode_packets(panning()[:21], codec, GOP, **STREAMS[kind])
    return packets, [bgr(f) for f in decode_packets([p[0] for p in packets], codec, False)]


def frames(packets, label):
    codec = TopicCodec()
    for data, number, _ in packets:
        yield from codec.decode(SimpleNamespace(data=data, encoding=label, pts=number, flags=0))
    yield from codec.flush()


def transcode(packets, label, dropped=()):
    """The new fields by frame number, and the reasons for those withheld."""
    sent, withheld = {}, {}
    for message, open_frame in frames(packets, label):
        try:
            if message.pts not in dropped:
                sent[message.pts] = open_frame()[1]()
        except FrameError as error:
            withheld[message.pts] = str(error)
    return sent, withheld


def played(sent, codec):
    return decode_packets([fields["data"] for fields in sent.values()], codec)


@given(
    st.sampled_from(CODECS), st.sampled_from(list(STREAMS)), st.sets(st.integers(0, 13), max_size=3)
)
def test_whatever_is_lost_a_frame_is_exact_or_withheld(codec, kind, lost):
    packets, truth = stream(codec, kind)
    arrived = [packet for index, packet in enumerate(packets) if index not in lost]
    seen, opened = [], []
    for message, open_frame in frames(arrived, codec):
        seen.append(message.pts)
        try:
            picture = open_frame()[0]
        except FrameError:
            continue
        opened.append(message.pts)
        assert np.array_equal(picture.bgr, intact(codec, kind)[message.pts])
        assert difference(picture.bgr, truth[message.pts]) < 3
    assert sorted(seen) == sorted(packet[1] for packet in arrived) and opened == sorted(opened)
    assert kind == "open GOP" or set(opened) >= set(range(14, 21))


@cache
def intact(codec, kind):
    return [frame.open()[0].bgr for frame in frames(stream(codec, kind)[0], codec)]


@pytest.mark.parametrize("codec", CODECS)
def test_a_late_start_and_a_loss_withhold_frames_until_the_next_keyframe(codec):
    packets, _ = stream(codec)
    sent, withheld = transcode(packets[4:10] + packets[11:], codec)
    assert list(sent) == [7, 8, 9, *range(14, 21)] and len(played(sent, codec)) == 10
    assert all("first keyframe" in withheld[number] for number in (4, 5, 6))
    assert all("lost or corrupt" in withheld[number] for number in (11, 12, 13))


@pytest.mark.parametrize("extra", [":cqm=jvt", ":cqm4=" + ",".join(map(str, range(9, 25)))])
def test_a_loss_is_found_behind_scaling_matrices(extra):
    packets = encode_packets(panning()[:6], "h264", 6, extra=extra)
    assert list(transcode(packets[:3] + packets[4:], "h264")[0]) == [0, 1, 2]


@given(st.sampled_from(CODECS), st.sets(st.integers(0, 8)))
def test_dropped_frames_leave_a_stream_that_plays(codec, dropped):
    packets, truth = stream(codec)
    sent, _ = transcode(packets[:10], codec, dropped)
    firsts = {min(n for n in sent if n // GOP == number // GOP) for number in sent}
    for (number, fields), frame in zip(sent.items(), played(sent, codec), strict=True):
        assert fields["flags"] == frame.key_frame == (number in firsts)
        assert difference(bgr(frame), truth[number]) < 6


@pytest.mark.parametrize("codec", CODECS)
def test_each_keyframe_starts_a_stream_and_no_side_data_is_passed_on(codec):
    secret = b"a thumbnail could be here"
    sei = (b"\0\0\1\x06" if codec == "h264" else b"\0\0\1\x4e\x01") + bytes([5, len(secret)])
    packets = [(sei + secret + b"\x80" + data, *rest) for data, *rest in stream(codec)[0]]
    sent, withheld = transcode(packets, codec)
    assert not withheld and not any(secret in bytes(fields["data"]) for fields in sent.values())
    assert len(played({n: sent[n] for n in range(14, 21)}, codec)) == 7


@pytest.mark.parametrize("codec", CODECS)
def test_parameter_sets_may_come_once_and_alone(codec):
    kinds = {"h264": (0x67, 0x68), "h265": (0x40, 0x42, 0x44)}[codec]

    def part(data, wanted):
        units = data.split(b"\0\0\1")[1:]
        return b"".join(b"\0\0\1" + unit for unit in units if (unit[0] in kinds) == wanted)

    packets = stream(codec)[0]
    bare = [(part(data, False), *rest) for data, *rest in packets[3:]]
    sent, withheld = transcode([(part(packets[0][0], True), 99, False), *bare], codec)
    assert list(sent) == list(range(7, 21)) and "no picture" in withheld[99]


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("crf", [14, 32])
def test_the_bit_rate_follows_the_source(codec, crf):
    packets = encode_packets(panning(), codec, 6, crf=crf)
    sent, _ = transcode(packets, codec)
    ratio = sum(len(sent[n]["data"]) for n in range(18, 30)) / sum(len(p[0]) for p in packets[18:])
    assert 1 < ratio < 2.2 and len(played(sent, codec)) == 30


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("pixels", ["yuvj420p", "yuv422p", "yuv420p10le", "gray", "rgb"])
def test_the_pixel_format_and_levels_are_kept(codec, pixels):
    pixels = {"h264": "bgr24", "h265": "gbrp"}[codec] if pixels == "rgb" else pixels
    packets = encode_packets(panning()[:2], codec, pixels=pixels)
    before = decode_packets([packet[0] for packet in packets], codec, False)
    for old, new in zip(before, played(transcode(packets, codec)[0], codec), strict=True):
        assert new.format.name == old.format.name and difference(bgr(old), bgr(new)) < 8


def test_the_size_and_the_codec_may_change():
    codec, sizes = TopicCodec(), []
    for label, height in (("h264", 128), ("h264", 64), ("h265", 96)):
        for data, _, _ in encode_packets([f[:height] for f in panning()[:2]], label):
            for frame in [*codec.decode(SimpleNamespace(data=data, format=label))]:
                sizes.append(frame.open()[0].bgr.shape[0])
                assert len(frame.open()[1]()["data"])
    sizes += [frame.open()[0].bgr.shape[0] for frame in codec.flush()]
    assert sizes == [128, 128, 64, 64, 96, 96]


@pytest.mark.parametrize("given_as", ["mono8", "bayer_rggb8"])
def test_one_channel_in_the_luma_is_seen_as_what_it_is(given_as):
    """ffmpeg_image_transport sends these with a chroma of zero, which would look green."""
    planes = np.zeros((96, 64), np.uint8)
    planes[:64], planes[:64:2, ::2] = 60, 60 if given_as == "mono8" else 200
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.options = 64, 64, "yuv420p", {"qp": "1"}
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")) + encoder.encode(None)
    (frame,) = frames([(bytes(packet), 0, True)], f"h264;yuv420p;{given_as};{given_as}")
    picture, fields = frame.open()
    assert np.allclose(picture.bgr[32, 32], (60, 60, planes[0, 0]), atol=3)
    picture.paint(np.full_like(picture.bgr, 120), np.full((64, 64), 255, np.uint8))
    after = played({0: fields()}, "h264")[0].to_ndarray()
    assert np.allclose(after[:64], 120, atol=2) and after[64:].max() <= 2


@given(st.sampled_from(CODECS), st.binary(max_size=40), st.integers(0, 60))
def test_any_bytes_come_back_as_one_frame_or_one_reason(codec, noise, at):
    packets = list(stream(codec)[0])
    packets[7] = (packets[7][0][:at] + noise, 7, True)
    sent, withheld = transcode(packets[7:15], codec)
    assert sorted([*sent, *withheld]) == list(range(7, 15)) and 7 in withheld and 14 in sent


@pytest.mark.parametrize(
    ("label", "join", "why"),
    [
        ("libvpx-vp9", lambda a, b: a, "'libvpx-vp9' is not H.264"),
        ("h264;gray16le;16UC1;16UC1", lambda a, b: a, "depth"),
        ("h264", lambda a, b: a + b, "exactly one frame"),
        ("h264", lambda a, b: len(a).to_bytes(4, "big") + a[4:], "Annex B"),
    ],
)
def test_what_cannot_be_decoded_is_named(label, join, why):
    first, second = (packet[0] for packet in stream("h264")[0][:2])
    assert why in transcode([(join(first, second), 0, True)], label)[1][0]


def test_two_transports_of_one_camera_have_their_own_provenance():
    both = ["/cam/compressed", "/cam/ffmpeg"]
    assert provenance_topic("/cam/ffmpeg", ["/cam/ffmpeg"]) == "/cam/provenance"
    assert [provenance_topic(topic, both) for topic in both] == [f"{t}/provenance" for t in both]
