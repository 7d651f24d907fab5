import itertools
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.clean import clean
from mfn_pipeline.io.job import Job
from mfn_pipeline.io.video.display_matrix import DisplayMatrix
from mfn_pipeline.io.video.reader import open_video
from mfn_pipeline.io.video.timeline import Timeline
from mfn_pipeline.io.video.truncation import is_truncated
from mfn_pipeline.samples import read_frames
from mfn_pipeline.settings import CameraSettings
from mfn_pipeline.tiles import turned
from support import assert_cleaned, difference, encode

HOLE, REST = np.s_[8:24, 8:24], np.s_[:, 32:]
MATRICES = [
    *((a, 0, 0, d) for a in (1, -1) for d in (1, -1)),
    *((0, b, c, 0) for b in (1, -1) for c in (1, -1)),
]


def write_video(
    path, frame, codec="libx264", pixels="yuv420p", times=(0, 100, 200), rotation=0, audio=False
):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, {"crf": "10", "b": "20M"})
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frame.shape[:2], pixels
        if path.suffix != ".avi":
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        if audio:
            sound = container.add_stream("aac", 8000)
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), "fltp", "mono")
            silence.sample_rate = 8000
            container.mux(sound.encode(silence) + sound.encode(None))
        for time in times:
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "bgr24")
            picture.pts, picture.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))


def times_of(path):
    with av.open(str(path)) as container:
        return [frame.time for frame in container.decode(video=0)]


@pytest.mark.parametrize("suffix", [".mp4", ".MKV", ".mov"])
def test_uneven_timestamps_are_kept_and_audio_is_not(job, street, tmp_path, suffix):
    source, output = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    write_video(source, street, times=(500, 533, 601, 1900, 1907), audio=True)
    clean(job, source, output)
    assert times_of(output) == times_of(source)
    assert_cleaned(street, read_frames(output)[-1], 4)
    with av.open(str(output)) as container:
        assert not container.streams.audio
    assert "audio" in job.report.notes[0]


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "tolerance"),
    [
        ("a.avi", "mjpeg", "yuvj422p", 3),
        ("a.webm", "libvpx-vp9", "yuv420p", 4),
        ("a.h264", "libx264", "yuv420p", 3),
        ("a.ts", "libx264", "yuv420p", 3),
        ("a.mp4", "libx264", "yuv420p10le", 4),
        ("a.mkv", "ffv1", "yuv420p", 0),
        ("a.mkv", "ffv1", "yuv422p10le", 0),
        ("a.mkv", "ffv1", "bgr0", 0),
        ("a.mkv", "ffv1", "gray", 0),
    ],
)
def test_other_codecs_and_pixel_formats(job, street, tmp_path, name, codec, pixels, tolerance):
    write_video(tmp_path / name, street, codec, pixels)
    clean(job, tmp_path / name, tmp_path / f"clean_{name}")
    frames = read_frames(tmp_path / f"clean_{name}")
    assert len(frames) == 3
    assert_cleaned(read_frames(tmp_path / name)[0], frames[0], tolerance)


def test_odd_sizes(job, street, tmp_path):
    write_video(tmp_path / "in.mkv", street[:575, :767], "ffv1")
    clean(job, tmp_path / "in.mkv", tmp_path / "out.mp4")
    assert_cleaned(street[:575, :767], read_frames(tmp_path / "out.mp4")[0], 4)


def test_a_phone_video_is_detected_upright_and_keeps_its_turn(job, street, tmp_path):
    write_video(tmp_path / "in.mp4", turned(street, -90), rotation=-90)
    job.provenance = True
    clean(job, tmp_path / "in.mp4", tmp_path / "out.mp4")
    assert_cleaned(street, turned(read_frames(tmp_path / "out.mp4")[0], 90), 4)
    with av.open(str(tmp_path / "out.mp4")) as container:
        assert next(container.decode(video=0)).rotation == -90
    assert (tmp_path / "out.mp4.provenance/000002.png").exists()


def test_a_failed_frame_leaves_a_gap(job, break_stage, street, tmp_path, monkeypatch):
    write_video(tmp_path / "in.mp4", street)
    faulty = break_stage("detector", "blind")
    detect, turns = job.pipeline.detector.next_of, iter([False, True, False])

    def detect_with_fault(*arguments, **options):
        faulty.on = next(turns)
        return detect(*arguments, **options)

    monkeypatch.setattr(job.pipeline.detector, "next_of", detect_with_fault)
    clean(job, tmp_path / "in.mp4", tmp_path / "out.mp4")
    assert times_of(tmp_path / "out.mp4") == [0, 0.2]
    assert next(job.report.withheld_lines()).startswith("frame 1: the detector is blind")


def test_a_playlist_is_not_followed(job, street, tmp_path):
    write_video(tmp_path / "a.mp4", street)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    with pytest.raises(MfnError, match="not a readable"):
        clean(job, tmp_path / "list.mp4", tmp_path / "out.mp4")


def test_tags_that_are_not_utf8_do_no_harm(job, street, tmp_path):
    with av.open(str(tmp_path / "in.mp4"), "w") as writer:
        writer.metadata["title"] = "Strasse"
        stream = writer.add_stream("libx264", 10)
        stream.codec_context.height, stream.codec_context.width = street.shape[:2]
        writer.mux(stream.encode(av.VideoFrame.from_ndarray(street, "bgr24")) + stream.encode(None))
    latin = (tmp_path / "in.mp4").read_bytes().replace(b"Strasse", b"Stra\xdfe ")
    (tmp_path / "in.mp4").write_bytes(latin)
    clean(job, tmp_path / "in.mp4", tmp_path / "out.mp4")
    assert job.report.cleaned == 1


def ramp(number=0, width=96, height=64):
    """Smooth and coloured, from black to white. Its first rows tell its number."""
    across, down = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    frame = np.dstack([across, (across + down) / 2, down]).astype(np.uint8)
    frame[:8] = 16 * (number % 16)
    frame[HOLE] = 255
    return frame


def numbers_of(path):
    return [round(frame[:4, 40:].mean() / 16) for frame in read_frames(path)]


def record(path, frames, codec="libx264", pixels="yuv420p", *, stamps=None, **extra):
    """At 25 frames/s. `stamps` are in milliseconds, and go onto the packets as they are."""
    with av.open(str(path), "w", container_options=extra.get("muxer", {})) as container:
        container.metadata.update(extra.get("tags", {}))
        stream = container.add_stream(codec, 25, extra.get("options", {}))
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames[0].shape[:2], pixels
        context.color_range = extra.get("color_range", 0)
        if matrix := extra.get("matrix"):
            a, b, c, d = (round(value * 65536) for value in matrix)
            stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, any(matrix) << 30])
        packets = []
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            frame = frame.reformat(format=pixels, dst_color_range=extra.get("color_range"))
            frame.pts, frame.time_base = number, Fraction(1, 25)
            packets += stream.encode(frame)
        for number, packet in enumerate(packets + stream.encode(None)):
            if stamps:
                packet.time_base = Fraction(1, 1000)
                packet.pts = packet.dts = stamps[number]
            if number >= extra.get("skipped", 0):
                container.mux(packet)
    return path


def decoded(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def as_played(path):
    """The first frame, with each pixel moved to where the matrix's definition puts it."""
    frame = decoded(path)[0]
    data, image = frame.side_data.get("DISPLAYMATRIX"), frame.to_ndarray(format="bgr24")
    if data is None:
        return image
    a, b, _, c, d = np.sign(struct.unpack("9i", bytes(data))[:5])
    y, x = np.indices(image.shape[:2])
    across, down = a * x + c * y, b * x + d * y
    shown = np.zeros((np.ptp(down) + 1, np.ptp(across) + 1, 3), np.uint8)
    shown[down - down.min(), across - across.min()] = image
    return shown


def stored_for(matrix, shown):
    a, b, c, d = matrix
    return shown[::d, ::a] if a else shown[::b, ::c].swapaxes(0, 1)


@pytest.fixture
def clean_hole(pipeline, tmp_path):
    """Cleans `HOLE` out of every frame with no detector, and gives the output and the report."""

    def run(source, suffix, shapes=((64, 96),) * 16):
        masks, output = tmp_path / "masks", tmp_path / f"out{suffix}"
        masks.mkdir(exist_ok=True)
        for number, shape in enumerate(shapes):
            mask = np.zeros(shape, np.uint8)
            mask[HOLE] = 255
            (masks / f"{number:06d}.png").write_bytes(encode(mask, ".png"))
        job = Job(pipeline, masks=masks, provenance=True)
        clean(job, source, output)
        return output, job.report

    return run


@pytest.mark.parametrize("matrix", MATRICES)
def test_people_are_found_under_every_display_matrix(job, street, tmp_path, matrix):
    source = record(
        tmp_path / "in.mkv", [stored_for(matrix, street)], "ffv1", "bgr0", matrix=matrix
    )
    assert np.array_equal(as_played(source), street)
    clean(job, source, tmp_path / "out.mkv")
    assert_cleaned(street, as_played(tmp_path / "out.mkv"))
    assert DisplayMatrix.of(decoded(tmp_path / "out.mkv")[0]) == DisplayMatrix.of(
        decoded(source)[0]
    )


def test_the_users_rotation_is_for_a_mirrored_video_as_it_is_played(pipeline, street, tmp_path):
    sideways = np.fliplr(turned(street, -90))
    source = record(tmp_path / "in.mkv", [sideways], "ffv1", "bgr0", matrix=(-1, 0, 0, 1))
    clean(Job(pipeline, camera=Camera(CameraSettings(90))), source, tmp_path / "out.mkv")
    assert_cleaned(street, turned(as_played(tmp_path / "out.mkv"), 90))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".avi", ".ts"])
@pytest.mark.parametrize("matrix", [(0, 1, 1, 0), (0, -1, 1, 0), (2, 0, 0, -1)])
def test_every_output_is_played_the_same_way_up(clean_hole, tmp_path, suffix, matrix):
    source = record(tmp_path / "in.mp4", [ramp()], pixels="yuv422p", matrix=matrix)
    output, _ = clean_hole(source, suffix)
    assert np.median(cv2.absdiff(as_played(source), as_played(output))) <= 2
    provenance = cv2.imread(f"{output}.provenance/000000.png")
    assert provenance.shape == read_frames(output)[0].shape


@pytest.mark.parametrize("matrix", [(0, 0, 0, 0), (1, 0, 0, 0), (1, 1, 1, 1)])
def test_a_matrix_that_shows_nothing_is_ignored(clean_hole, tmp_path, matrix):
    output, report = clean_hole(record(tmp_path / "in.mp4", [ramp()], matrix=matrix), ".mp4")
    assert report.cleaned == 1 and difference(as_played(output)[REST], ramp()[REST]) < 4


def test_an_orientation_among_other_side_data_is_read(tmp_path):
    exif = Image.Exif()
    exif.update({271: "Maker", 274: 4})
    Image.fromarray(ramp()).save(tmp_path / "a.jpg", exif=exif)
    matrix = DisplayMatrix.of(decoded(tmp_path / "a.jpg")[0])
    assert np.array_equal(matrix.shown(ramp()), ramp()[::-1])


@pytest.mark.parametrize("suffix", [".mp4", ".webm", ".avi"])
@pytest.mark.parametrize(
    ("name", "codec", "pixels", "color_range"),
    [
        ("in.mov", "png", "rgb24", 0),
        ("in.mov", "png", "rgba64be", 0),
        ("in.mkv", "libx264rgb", "rgb24", 0),
        ("in.mkv", "ffv1", "gray", 0),
        ("in.mkv", "ffv1", "gray16le", 0),
        ("in.mkv", "ffv1", "yuv420p", 2),
        ("in.mkv", "ffv1", "yuv440p12le", 0),
        ("in.avi", "mjpeg", "yuvj422p", 2),
        ("in.avi", "rawvideo", "yuyv422", 0),
    ],
)
def test_levels_are_kept(clean_hole, tmp_path, name, codec, pixels, color_range, suffix):
    source = record(tmp_path / name, [ramp()], codec, pixels, color_range=color_range)
    before, after = read_frames(source)[0], read_frames(clean_hole(source, suffix)[0])[0]
    assert difference(before[REST], after[REST]) < 3


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "planar"),
    [
        ("in.avi", "rawvideo", "yuyv422", "yuv422p"),
        ("in.avi", "rawvideo", "uyvy422", "yuv422p"),
        ("in.avi", "rawvideo", "nv12", "yuv420p"),
        ("in.avi", "magicyuv", "yuv444p", "yuv444p"),
        ("in.avi", "utvideo", "gbrp", "gbrp"),
        ("in.mov", "v210", "yuv422p10le", "yuv422p10le"),
        ("in.mov", "qtrle", "argb", "gbrap"),
        ("in.mov", "png", "rgb48be", "gbrp16le"),
        ("in.mov", "png", "gray16be", "gray16le"),
        ("in.mov", "png", "ya8", "gbrap"),
        ("in.y4m", "wrapped_avframe", "yuv411p", "yuv411p"),
        *(
            ("in.mkv", "ffv1", pixels, pixels)
            for pixels in ("yuv410p", "yuv440p", "yuva420p", "gray10le", "gbrp12le", "gbrap10le")
        ),
    ],
)
def test_lossless_video_changes_only_in_its_holes(
    clean_hole, tmp_path, name, codec, pixels, planar
):
    image = ramp() // 2 + np.random.default_rng(0).integers(0, 60, (64, 96, 3), np.uint8)
    image[HOLE] = 255
    source = record(tmp_path / name, [image], codec, pixels)
    output, _ = clean_hole(source, ".mkv")
    before, after = (decoded(path)[0].reformat(format=planar) for path in (source, output))
    for planes in zip(before.planes, after.planes, strict=True):
        row = planes[0].width * (2 if planar.endswith("le") else 1)
        old, new = (np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, :row] for p in planes)
        assert np.array_equal(old[:, row // 3 :], new[:, row // 3 :])
    assert read_frames(output)[0][HOLE].mean() < 180


def joined(folder, parts, suffix=".ts", **options):
    """Recordings end to end, as `cat` or a restarted encoder leaves them."""
    paths = [record(folder / f"part{n}{suffix}", part, **options) for n, part in enumerate(parts)]
    (folder / f"in{suffix}").write_bytes(b"".join(path.read_bytes() for path in paths))
    return folder / f"in{suffix}"


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".ts", ".avi", ".flv", ".h264"])
def test_each_frame_keeps_its_size(clean_hole, tmp_path, suffix):
    sizes = [(96, 64)] * 4 + [(128, 48)] * 4 + [(96, 64)] * 2
    frames = [ramp(number, *size) for number, size in enumerate(sizes)]
    source = joined(tmp_path, [frames[:4], frames[4:8], frames[8:]])
    output, report = clean_hole(source, suffix, [size[::-1] for size in sizes])
    assert not report.withheld and numbers_of(output) == list(range(10))
    assert [(frame.width, frame.height) for frame in decoded(output)] == sizes


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_repeated_timestamps_lose_no_frame_and_move_no_other(clean_hole, tmp_path, suffix):
    stamps = [0, 40, 80, 80, 80, 200, 240]
    frames = [ramp(number) for number in range(7)]
    source = record(tmp_path / "in.mkv", frames, options={"bf": "0"}, stamps=stamps)
    output, report = clean_hole(source, suffix)
    assert numbers_of(output) == list(range(7)) and "2 frames were retimed" in report.notes[0]
    if suffix != ".avi":
        assert times_of(output) == pytest.approx([0, 0.04, 0.08, 0.081, 0.082, 0.2, 0.24])


@pytest.mark.parametrize(
    ("suffix", "starts"),
    [(".ts", (0, 0)), (".ts", (1000, 0)), (".ts", (0, 40000)), (".mkv", (0, 0))],
)
def test_a_restarted_clock_carries_on(clean_hole, tmp_path, suffix, starts):
    source = tmp_path / f"in{suffix}"
    with source.open("wb") as file:
        for first, start in zip((0, 6), starts, strict=True):
            frames = [ramp(first + number) for number in range(6)]
            stamps = [1000 * start + 40 * number for number in range(6)]
            part = record(tmp_path / f"part{suffix}", frames, options={"bf": "0"}, stamps=stamps)
            file.write(part.read_bytes())
    output, report = clean_hole(source, ".mp4")
    assert not report.withheld and numbers_of(output) == list(range(12))
    assert np.diff(times_of(output)) == pytest.approx([0.04] * 11)


@pytest.mark.parametrize("suffix", [".avi", ".mp4"])
@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
def test_b_frames_in_avi(clean_hole, tmp_path, codec, suffix):
    options = {
        "bf": "2",
        "b_strategy": "0",
        "sc_threshold": "1000000000" if codec == "mpeg4" else "0",
    }
    source = record(tmp_path / "in.avi", [ramp(n) for n in range(10)], codec, options=options)
    assert av.video.frame.PictureType.B in [frame.pict_type for frame in decoded(source)]
    output, report = clean_hole(source, suffix)
    assert numbers_of(output) == list(range(10)) and not report.notes and not report.withheld
    assert np.diff(times_of(output)) == pytest.approx([0.04] * 9)


@given(st.lists(st.none() | st.integers(-500, 500), max_size=30))
def test_times_always_advance(stamps):
    timeline = Timeline(Fraction(1, 25), 0.5)
    times = [timeline.place(None if ms is None else Fraction(ms, 1000)) for ms in stamps]
    assert all(earlier < later for earlier, later in itertools.pairwise(times))


@given(st.sets(st.fractions(-5, 5000), max_size=30))
def test_stamps_that_advance_are_never_moved(stamps):
    timeline = Timeline(Fraction(1, 25))
    assert [timeline.place(stamp) for stamp in sorted(stamps)] == sorted(stamps)


@pytest.mark.parametrize("stray", [0, 9999])
def test_one_stray_stamp_moves_no_other_frame(stray):
    timeline = Timeline(Fraction(1), 600)
    assert [timeline.place(Fraction(n)) for n in (50, 51, stray, 53, 54)] == [50, 51, 52, 53, 54]


@pytest.mark.parametrize(
    ("name", "codec", "muxer"),
    [
        ("a.mkv", "libx264", {}),
        ("a.mkv", "libx264", {"live": "1"}),
        ("a.webm", "libvpx-vp9", {}),
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.mp4", "libx264", {"movflags": "empty_moov"}),
        ("a.avi", "mpeg4", {}),
        ("a.flv", "libx264", {}),
        ("a.wmv", "wmv2", {}),
        ("a.mxf", "mpeg2video", {}),
        ("a.ts", "libx264", {}),
        ("a.m2ts", "libx264", {}),
        ("a.y4m", "wrapped_avframe", {}),
    ],
)
def test_a_cut_is_seen_wherever_it_falls(tmp_path, name, codec, muxer):
    random = np.random.default_rng(0)
    frames = list(random.integers(0, 256, (12, 64, 96, 3), np.uint8))
    path = record(tmp_path / name, frames, codec, muxer=muxer)
    whole, seen = path.read_bytes(), []
    for length in [len(whole), *(random.integers(len(whole) // 3, len(whole) * 0.9, 20) | 1)]:
        path.write_bytes(whole[:length])
        with open_video(path) as reader:
            seen.append(is_truncated(path, reader.stream))
    assert seen == [False] + [True] * 20


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".avi"])
def test_a_cameras_own_trailer_is_no_cut(tmp_path, suffix):
    path = record(tmp_path / f"a{suffix}", [ramp()] * 3)
    path.write_bytes(path.read_bytes() + b"$GPRMC,123519,A,4807.038,N")
    with open_video(path) as reader:
        assert not is_truncated(path, reader.stream)


@pytest.mark.parametrize("suffix", [".mp4", ".flv"])
def test_the_unread_half_of_two_joined_files_is_reported(clean_hole, tmp_path, suffix):
    _, report = clean_hole(joined(tmp_path, [[ramp()]] * 2, suffix), ".mp4")
    assert "frames may be missing" in list(report.withheld_lines())[-1]


@pytest.mark.parametrize("tail", [b"", b"\0"])
def test_a_cut_video_is_cleaned_up_to_the_cut_and_says_so(clean_hole, tmp_path, tail):
    """After a power loss, a file system may leave zeros in place of the rest."""
    source = record(tmp_path / "in.mkv", [ramp(number) for number in range(12)], "ffv1")
    whole = source.read_bytes()
    source.write_bytes(whole[: len(whole) // 2] + tail * (len(whole) - len(whole) // 2))
    output, report = clean_hole(source, ".mkv")
    assert numbers_of(output)[:3] == [0, 1, 2] and report.cleaned < 12
    assert "cut short" in list(report.withheld_lines())[-1]


def test_frames_before_the_first_keyframe_are_counted(clean_hole, tmp_path):
    options = {"g": "4", "bf": "0", "sc_threshold": "0"}
    source = record(tmp_path / "in.ts", [ramp(n) for n in range(8)], options=options, skipped=1)
    output, report = clean_hole(source, ".mp4")
    assert numbers_of(output) == [4, 5, 6, 7] and report.withheld.total() == 3


def tags_of(path):
    with av.open(str(path)) as container:
        return {name.lower(): value for name, value in container.metadata.items()}


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm", ".flv"])
@pytest.mark.parametrize("place", ["location", "com.apple.quicktime.location.ISO6709"])
def test_time_and_place_are_kept_and_other_tags_are_not(clean_hole, tmp_path, suffix, place):
    time, position = "2020-01-02T03:04:05.000000Z", "+48.1250+011.5625/"
    tags = {"creation_time": time, place: position, "comment": "/9j/4AAQ", "model": "x" * 999}
    output, _ = clean_hole(record(tmp_path / "in.mkv", [ramp()], tags=tags), suffix)
    kept = tags_of(output)
    assert kept["creation_time"].startswith(time)
    assert kept["location"] == kept[place.lower()] == position
    assert not kept.keys() & {"comment", "model"}


def test_a_format_with_no_room_for_the_place_says_so(clean_hole, tmp_path):
    tags = {"creation_time": "2020-01-02T03:04:05Z", "location": "+48.1250+011.5625/"}
    output, report = clean_hole(record(tmp_path / "in.mp4", [ramp()], tags=tags), ".avi")
    assert tags_of(output)["date"].startswith("2020-01-02T03:04:05")
    assert report.notes == ["Not copied, since .avi has no tag for the recording's: place."]
