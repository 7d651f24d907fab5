import base64

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer

from bags import cloud, compressed, image, pixels, read_bag, text, write_bag
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.clean import clean
from mfn_pipeline.settings import CameraSettings
from mfn_pipeline.tiles import turned
from support import FAULTS, PERSON, assert_cleaned, encode

LARGE, SMALL = b"\0\1\0\0" + bytes(5000), b"\0\1\0\0" + bytes(60)
HARMLESS = {
    "/lidar": cloud("x", "y", "z", "intensity", "ring"),
    "/can": ("acme/msg/Can", "uint8[] data\n", SMALL),
    "/tracks": ("acme/msg/Tracks", "uint8[16] uuid # not a uint8[] image\nfloat64[] x\n", LARGE),
    "/description": text("<robot/>" * 999),
}


def risky(street):
    return {
        "/depth": image(np.zeros((8, 8), np.uint16), "16UC1"),
        "/depth/compressedDepth": compressed(encode(street, ".png"), "16UC1; compressedDepth"),
        "/h264": compressed(b"\0\0\0\1gM" * 9, "h264"),
        "/video": ("foxglove_msgs/msg/CompressedVideo", "uint8[] data\n", SMALL),
        "/coloured": cloud("x", "y", "z", "rgb"),
        "/crop": ("acme/msg/Crop", "sensor_msgs/Image image\n", SMALL),
        "/blob": ("acme/msg/Blob", "uint8[] data\n", LARGE),
        "/undefined": ("acme/msg/Unknown", "", LARGE),
        "/web": text(base64.b64encode(encode(street, ".jpg")).decode()),
    }


def test_every_topic_that_may_hold_pictures_is_named_and_no_other(job, street, tmp_path):
    source = write_bag(tmp_path / "in", [*risky(street).items(), *HARMLESS.items()])
    with pytest.raises(MfnError, match=r"--drop-topic.*--keep-topic") as caught:
        clean(job, source, tmp_path / "out")
    assert all(f"{topic} (" in str(caught.value) for topic in risky(street))
    assert not any(topic in str(caught.value) for topic in HARMLESS)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_dropping_and_keeping(job, street, tmp_path):
    source = write_bag(tmp_path / "in", [*risky(street).items(), *HARMLESS.items()])
    job.keep_topics = frozenset({"/depth", "/blob"})
    job.drop_topics = frozenset(risky(street)) - job.keep_topics
    clean(job, source, tmp_path / "out")
    assert read_bag(tmp_path / "out") == [
        m for m in read_bag(source) if m[0] not in job.drop_topics
    ]
    assert "Copied unexamined: /blob, /depth." in job.report.notes


def test_a_picture_attachment_must_be_decided(job, street, tmp_path):
    with (tmp_path / "in.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        writer.add_attachment(1, 2, "snapshot", "text/plain", encode(street, ".bmp"))
        writer.finish()
    with pytest.raises(MfnError, match="snapshot"):
        clean(job, tmp_path / "in.mcap", tmp_path / "out.mcap")
    job.drop_topics = frozenset({"snapshot"})
    clean(job, tmp_path / "in.mcap", tmp_path / "out.mcap")
    with (tmp_path / "out.mcap").open("rb") as file:
        assert not list(make_reader(file).iter_attachments())


@pytest.mark.parametrize("option", ["drop_topics", "keep_topics", "topic_cameras"])
def test_a_mistyped_topic_is_an_error(job, street, tmp_path, option):
    setattr(job, option, {"/kam": Camera()} if option == "topic_cameras" else frozenset({"/kam"}))
    with pytest.raises(MfnError, match="/kam"):
        clean(job, write_bag(tmp_path / "in", [("/cam", image(street))]), tmp_path / "out")


def test_each_camera_has_its_settings_and_its_provenance(job, street, tmp_path):
    frames = [
        ("/front", image(street)),
        ("/left", image(turned(street, -90))),
        ("/front", image(street[:401])),
    ]
    job.topic_cameras, job.provenance = {"/left": Camera(CameraSettings(rotation=90))}, True
    clean(job, write_bag(tmp_path / "in", frames, "mcap"), tmp_path / "out")
    after = {
        (topic, time % 10): pixels(data) for topic, time, data, _ in read_bag(tmp_path / "out")
    }
    assert_cleaned(street, turned(after["/left", 1], 90))
    assert after["/front/provenance", 0][PERSON].all()
    assert after["/front/provenance", 2].shape == (401, 768, 1)


@pytest.mark.parametrize(("stage", "fault"), FAULTS)
def test_a_fault_withholds_one_frame(job, break_stage, street, tmp_path, stage, fault):
    faulty = break_stage(stage, fault)
    job.on_progress = lambda *_: setattr(faulty, "on", False)
    clean(job, write_bag(tmp_path / "in", [("/cam", image(street))] * 2), tmp_path / "out")
    ((_, time, data, _),) = read_bag(tmp_path / "out")
    assert time == 10**9 + 1
    assert_cleaned(street, pixels(data))
    assert next(job.report.withheld_lines()).startswith("/cam at 1.000000000: ")
