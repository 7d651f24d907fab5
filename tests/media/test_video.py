from fractions import Fraction

import av
import numpy as np
import pytest

from mfn_pipeline.camera import turned
from mfn_pipeline.errors import MfnError
from mfn_pipeline.media.clean import clean
from mfn_pipeline.samples import read_frames
from support import assert_cleaned


def write_video(
    path, frame, codec="libx264", pixels="yuv420p", times=(0, 100, 200), rotation=0, audio=False
):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, {"crf": "10", "b": "20M"})
        stream.height, stream.width, stream.pix_fmt = *frame.shape[:2], pixels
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
    look, turns = job.pipeline.look, iter([False, True, False])

    def look_with_fault(*given, **options):
        faulty.on = next(turns)
        return look(*given, **options)

    monkeypatch.setattr(job.pipeline, "look", look_with_fault)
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
        stream.height, stream.width = street.shape[:2]
        writer.mux(stream.encode(av.VideoFrame.from_ndarray(street, "bgr24")) + stream.encode(None))
    latin = (tmp_path / "in.mp4").read_bytes().replace(b"Strasse", b"Stra\xdfe ")
    (tmp_path / "in.mp4").write_bytes(latin)
    clean(job, tmp_path / "in.mp4", tmp_path / "out.mp4")
    assert job.report.cleaned == 1
