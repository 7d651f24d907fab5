"""A camera's loop in a process of its own gives what it gives here, and fails as safely."""

import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import closing

import numpy as np
import psutil
import pytest

from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.process import CameraProcess
from mfn_pipeline.errors import FrameError
from mfn_pipeline.settings import CameraSettings
from mfn_pipeline.tiles import turned
from panoramas import lawn, scene
from support import FAULTS, assert_cleaned, camera_processes


@pytest.fixture(scope="module")
def process(pipeline):
    with closing(CameraProcess(pipeline)) as loop:
        yield loop


def assert_same(ours, theirs):
    for name in ("image", "provenance", "labels"):
        assert np.array_equal(getattr(ours, name), getattr(theirs, name)), name
    assert [box for box, _ in ours.searches] == [box for box, _ in theirs.searches]


def test_a_sequence_is_cleaned_as_in_this_process(pipeline, clip):
    here, searches = pipeline.camera_pipeline(), 0
    with closing(CameraProcess(pipeline)) as there:
        for index, image in enumerate(clip[:5]):
            ours, theirs = (loop.clean(Camera().frame(image), index / 10) for loop in (here, there))
            assert_same(ours, theirs)
            searches += len(theirs.searches)
    assert searches


def test_turned_panoramic_and_empty_frames_come_back_whole(pipeline, street):
    cases = [
        (turned(street, -90), CameraSettings(rotation=90), True),
        (scene(street)[0], CameraSettings(projection="equirectangular"), True),
        (lawn(street), CameraSettings(), False),
    ]
    with closing(CameraProcess(pipeline)) as there:
        for image, settings, has_objects in cases:
            theirs = there.clean(Camera(settings).frame(image), 0)
            assert_same(pipeline.clean(image, Camera(settings)), theirs)
            assert theirs.provenance.any() == has_objects


@pytest.mark.parametrize(("stage", "fault"), FAULTS)
def test_a_fault_withholds_its_frame_only(process, break_stage, street, stage, fault):
    faulty = break_stage(stage, fault)
    with pytest.raises(FrameError) as raised:
        process.clean(Camera().frame(street[:, ::-1]), -1)
    assert "quotes pixels" not in str(raised.value) and "has ended" not in str(raised.value)
    faulty.on = False
    assert_cleaned(street, process.clean(Camera().frame(street), -10).image)


def test_new_settings_reach_the_next_frame(pipeline, process, street):
    before = pipeline.settings
    usual = process.clean(Camera().frame(street), 100)
    try:
        pipeline.retune(0.1, "off")
        wider = process.clean(Camera().frame(street), 200)
    finally:
        pipeline.retune(before.margin, before.aura)
    assert usual.searches and not wider.searches
    assert np.count_nonzero(wider.provenance) > 1.2 * np.count_nonzero(usual.provenance)


@pytest.mark.parametrize("fails", [False, True])
def test_a_search_that_ends_later_reaches_a_later_frame(pipeline, street, monkeypatch, fails):
    start, waiting = pipeline.searcher.start, []

    def start_one(*arguments):
        if not waiting:
            waiting.extend([Future(), start(*arguments).result()])
            return waiting[0]

    monkeypatch.setattr(pipeline.searcher, "start", start_one)
    with closing(CameraProcess(pipeline)) as loop:
        assert not loop.clean(Camera().frame(street), 0).searches
        future, result = waiting
        if fails:
            future.set_exception(ZeroDivisionError())
            with pytest.raises(FrameError, match="unexpected ZeroDivisionError"):
                loop.clean(Camera().frame(street), 0.1)
        else:
            future.set_result(result)
            ((_, found),) = loop.clean(Camera().frame(street), 0.1).searches
            assert np.array_equal(found.choice, result.choice)
        assert_cleaned(street, loop.clean(Camera().frame(street), 0.2).image)


def test_a_dead_process_costs_one_frame(pipeline, street):
    others = camera_processes()
    with closing(CameraProcess(pipeline)) as loop:
        (child,) = set(camera_processes()) - set(others)
        child.kill()
        with pytest.raises(FrameError, match="process has ended"):
            loop.clean(Camera().frame(street), 0)
        assert_cleaned(street, loop.clean(Camera().frame(street), 0.1).image)
    assert set(camera_processes()) == set(others)


def test_it_ends_when_its_parent_is_killed():
    script = (
        "import multiprocessing, os\n"
        "from mfn_pipeline.camera.pipeline import Pipeline\n"
        "from mfn_pipeline.camera.process import CameraProcess\n"
        "loop = CameraProcess(Pipeline())\n"
        "print(multiprocessing.active_children()[0].pid, flush=True)\n"
        "input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        # The child holds the other end of this pipe until it ends.
        assert parent.stdout.read() == b""
    for _ in range(100):
        if not child.is_running() or child.status() == psutil.STATUS_ZOMBIE:
            return
        time.sleep(0.1)
    pytest.fail("the camera's process lives on")
