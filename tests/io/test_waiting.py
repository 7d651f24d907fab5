"""Whatever else a bag holds, each frame waits for as long as masks are held."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bags import ROS2, cloud, image, read_bag, write_bag
from mfn_model.files import PERSON, SURE
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.io import waiting
from mfn_pipeline.io.clean import clean
from mfn_pipeline.io.job import Job
from mfn_pipeline.io.read import frames_of
from mfn_pipeline.io.report import Report
from mfn_pipeline.io.waiting import Waiting, WaitingLine
from mfn_pipeline.stages.track.tracker import HOLD
from scenes import grey_drive, rectangle, seen, with_car

CAR = 150, 130, 60, 70
MISSED = 3


@pytest.fixture
def late_detector(monkeypatch):
    """It finds the car only in frames whose first pixel says so."""

    def frame_of(camera, picture, mask):
        return seen(picture.bgr, rectangle(*CAR) * picture.bgr[0, 0, 0])

    monkeypatch.setattr(Camera, "frame_of", frame_of)


def frame_message(frame, index, missed=MISSED):
    picture = with_car(frame, *CAR)[0]
    picture[0, 0] = index >= missed
    message = image(picture)
    stamp = replace(message.header.stamp, nanosec=index * 10**8)
    return replace(message, header=replace(message.header, stamp=stamp))


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_crowded_bag_is_covered_as_one_camera_is(
    pipeline, street, late_detector, monkeypatch, tmp_path, storage
):
    monkeypatch.setattr(waiting, "_WAITING_BYTES", 10_000)
    frames = [frame_message(frame, i) for i, frame in enumerate(grey_drive(street, 5))]
    scans = [("/lidar", cloud("x", "y", "z"))] * 400
    messages = [("/once", frames[-1])]
    for frame in frames:
        messages += [("/a", frame), ("/b", frame), *scans]
    masks = {}
    for name, content in (("alone", [("/a", frame) for frame in frames]), ("crowd", messages)):
        source, output = write_bag(tmp_path / name, content, storage), tmp_path / f"{name}_out"
        clean(Job(pipeline, provenance=True), source, output)
        written = read_bag(output)
        assert [m[0] for m in written if "provenance" not in m[0]] == [m[0] for m in content]
        for topic, _, data, _ in written:
            if "provenance" in topic:
                mask = ROS2.deserialize_cdr(data, "sensor_msgs/msg/Image").data > 0
                masks.setdefault((name, topic), []).append(mask)
    alone = np.array(masks["alone", "/a/provenance"])
    assert alone[:, rectangle(*CAR).ravel() > 0].all()
    for camera in "ab":
        assert np.array_equal(masks["crowd", f"/{camera}/provenance"], alone)


def test_a_person_is_held_as_far_back_in_a_crowded_bag(pipeline, street, monkeypatch, tmp_path):
    def frame_of(camera, picture, mask):
        return seen(picture.bgr, rectangle(*CAR) * picture.bgr[0, 0, 0], label=PERSON + SURE)

    monkeypatch.setattr(Camera, "frame_of", frame_of)
    monkeypatch.setattr(waiting, "_WAITING_BYTES", 10_000)
    frames = [frame_message(frame, i, missed=6) for i, frame in enumerate(grey_drive(street, 8))]
    source = write_bag(tmp_path / "crowd", [(f"/{c}", frame) for frame in frames for c in "ab"])
    clean(Job(pipeline, provenance=True), source, tmp_path / "out")
    masks = [m[2] for m in read_bag(tmp_path / "out") if "provenance" in m[0]]
    masks = np.array([ROS2.deserialize_cdr(m, "sensor_msgs/msg/Image").data for m in masks])
    assert len(masks) == 16
    assert masks[:, rectangle(*CAR).ravel() > 0].all()


@given(st.lists(st.sampled_from(["a", "a", "a", "b", "c", None, None]), max_size=120))
def test_order_protection_and_memory_all_hold(tmp_path_factory, streams):
    size, line = 150_000_000, WaitingLine(tmp_path_factory.getbasetemp())
    arrived, finished, results, token = [], [], [], object()

    def entry(index, stream):
        def later():
            return arrived[index + 1 :].count(stream) if stream else 99

        def finish():
            assert later() >= min(HOLD, streams[index + 1 :].count(stream))
            assert not stream or all(i in finished for i in range(index) if streams[i] == stream)
            finished.append(index)
            return [(index, token)]

        return Waiting(size, finish, stream, lambda: later() >= 20, lambda: later() >= HOLD)

    for index, stream in enumerate(streams):
        results += line.due()
        assert len(arrived) - len(finished) <= 3 + 3 * (2 * HOLD + 2)
        arrived.append(stream)
        line.append(entry(index, stream))
    results += line.due(is_over=True)
    assert results == [(index, token) for index in range(len(streams))]


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_frames_wait_for_those_in_the_next_file_of_a_split_bag(
    pipeline, street, late_detector, tmp_path, storage
):
    frames = [("/a", frame_message(frame, i)) for i, frame in enumerate(grey_drive(street, 5))]
    parts = frames[:2], frames[2:MISSED], frames[MISSED:]
    (tmp_path / "in").mkdir()
    for number, messages in enumerate(parts):
        file = next(write_bag(tmp_path / f"p_{number}", messages, storage).glob("p_*"))
        file.rename(tmp_path / "in" / file.name)
    clean(Job(pipeline, provenance=True), tmp_path / "in", tmp_path / "out")
    for file, messages in zip(sorted((tmp_path / "out").glob("p_*")), parts, strict=True):
        masks = [data for topic, _, data, _ in read_bag(file) if "provenance" in topic]
        assert len(masks) == len(messages)
        for data in masks:
            mask = ROS2.deserialize_cdr(data, "sensor_msgs/msg/Image").data
            assert mask[rectangle(*CAR).ravel() > 0].all()


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8"])
def test_a_waiting_frame_holds_its_pixels_once(street, tmp_path, encoding):
    message = replace(image(street), encoding=encoding)
    source = write_bag(tmp_path / "in", [("/a", message)] * 12)
    tracemalloc.start()
    opened = [frame.open() for frame in frames_of(source, Report())]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(opened) == 12 and held < 1.3 * 12 * street.size
    picture, _, results = opened[0]
    assert np.array_equal(picture.bgr, street if encoding == "bgr8" else street[..., ::-1])
    (written,) = results(np.zeros(street.shape[:2], np.uint8))
    assert written.data == read_bag(source)[0][2]
