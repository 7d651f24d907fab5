"""The real node beside its peer, so that faults can be put into it."""

import gc
import threading
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.msg import Transition
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from mfn_node.local import image_message
from mfn_pipeline.lens import Lens
from mfn_pipeline.tiles import turned
from nodes import Feed, created, figures_of, pixels
from packets import bgr, decode_packets, encode_packets
from panoramas import assert_walkers_gone, scene
from support import FAULTS, LAWN, PERSON, VAN, assert_cleaned, camera_processes


@pytest.mark.parametrize(("stage", "fault"), [*FAULTS, ("detector", "corrupt frame")])
def test_a_fault_is_withheld_and_reported(peer, loaded, break_stage, street, stage, fault):
    faulty, first = break_stage(stage, fault), image_message(street, 1)
    if fault == "corrupt frame":
        first.data = first.data[:999]
    with created(cameras=["/cam"]) as node:
        peer.executor.add_node(node)
        assert node.start()
        camera, cleaned = peer.create_publisher(Image, "/cam", 5), peer.collect(Image, "/clean/cam")
        reports = peer.collect(DiagnosticArray, "/diagnostics")
        assert peer.wait(30, camera.get_subscription_count)
        camera.publish(first)
        assert peer.wait(
            30, lambda: reports and reports[-1].status[0].level == DiagnosticStatus.ERROR
        )
        assert figures_of(reports[-1].status[0])["withheld"] == "1"
        faulty.on = False
        camera.publish(image_message(street, 2))
        assert peer.wait(30, lambda: cleaned)
    assert [message.header.stamp.sec for message in cleaned] == [2]
    assert_cleaned(street, np.reshape(cleaned[0].data, street.shape))


@pytest.mark.parametrize("output", ["/clean/front/raw", "/front/clean"])
def test_camera_info_gives_the_frames_their_lens(peer, loaded, street, lenses, output):
    info = CameraInfo(width=768, height=576, k=[384.0, 0, 383.5, 0, 384, 287.5, 0, 0, 1])
    with created("-r", f"/clean/front/raw:={output}", cameras=["/front/raw"]) as node:
        peer.executor.add_node(node)
        assert node.start()
        feed = Feed(peer, "/front/raw", output)
        infos = peer.create_publisher(CameraInfo, "/front/camera_info", 5)
        feed.clean(street)
        assert peer.wait(30, infos.get_subscription_count)
        infos.publish(info)
        for _ in range(2):
            feed.clean(street)
    assert lenses[0] is None and lenses[-1] == Lens((1 / 2, 2 / 3), (0.5, 0.5))


def test_an_invalid_transition_is_refused_and_the_node_goes_on(peer, loaded):
    with created(cameras=["/cam"]) as node:
        peer.executor.add_node(node)
        assert node.start()
        for number in (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE, 0, 250):
            assert not peer.change_state(id=number)
        assert not peer.change_state(label="cleanup")
        assert peer.change_state(id=Transition.TRANSITION_DEACTIVATE)
        assert peer.change_state(label="shutdown")
        assert not peer.change_state(id=Transition.TRANSITION_CONFIGURE)


@pytest.mark.parametrize(
    ("broken", "steps"),
    [
        ("node.Stream", ["configure"]),
        ("stream.Worker", ["configure", "activate"]),
        ("follower.Follower.unsubscribe", ["configure", "activate", "deactivate"]),
        ("stream.Stream.destroy", ["configure", "cleanup"]),
    ],
)
def test_an_exception_in_a_transition_is_logged(peer, loaded, monkeypatch, capfd, broken, steps):
    with created(cameras=["/cam"], autostart=False) as node, monkeypatch.context() as patch:
        peer.executor.add_node(node)
        assert all(peer.change_state(label=step) for step in steps[:-1])
        patch.setattr(f"mfn_node.{broken}", lambda *_: 1 / 0)
        assert not peer.change_state(label=steps[-1])
        assert "ZeroDivisionError" in capfd.readouterr().err
        assert "mfn_worker" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize(("aura", "rounds"), [("off", 3), ("budget", 1)])
def test_lifecycle_rounds_leave_no_threads_behind(peer, street, aura, rounds):
    def go_round():
        assert peer.change_state(label="configure") and peer.change_state(label="activate")
        for feed in feeds:
            feed.clean(street[:200, 568:].copy())
        assert peer.change_state(label="deactivate") and peer.change_state(label="cleanup")
        assert peer.wait(30, lambda: not any(f.camera.get_subscription_count() for f in feeds))
        assert peer.wait(90, lambda: set(threading.enumerate()) <= at_start)

    threads, at_start = psutil.Process().num_threads, set(threading.enumerate())
    with created(cameras=["/a", "/b"], autostart=False, aura=aura) as node:
        peer.executor.add_node(node)
        feeds = [Feed(peer, f"/{name}", f"/clean/{name}") for name in "ab"]
        gc.disable()  # An idle node allocates too little to start a collection.
        try:
            go_round()  # Libraries start their own pools once.
            before = threads()
            for _ in range(rounds):
                go_round()
            assert peer.wait(10, lambda: threads() <= before), (before, threads())
        finally:
            gc.enable()


def test_a_stalled_camera_does_not_hold_up_another(peer, loaded, street):
    with created(cameras=["/a", "/b"], max_age=60.0) as node:
        peer.executor.add_node(node)
        assert node.start()
        feeds = [Feed(peer, f"/{name}", f"/clean/{name}") for name in "ab"]
        stalled, _ = camera_processes()
        stalled.suspend()
        try:
            for feed in feeds:
                feed.send(street, 1)
            assert peer.wait(60, lambda: any(feed.cleaned for feed in feeds))
            slow, quick = sorted(feeds, key=lambda feed: len(feed.cleaned))
            assert_cleaned(street, quick.clean(street))
            assert not slow.cleaned
        finally:
            stalled.resume()
        assert peer.wait(30, lambda: slow.cleaned)
        assert_cleaned(street, pixels(slow.cleaned[0]))
    assert not camera_processes()


def test_diagnostics_give_the_time_of_each_stage(peer, loaded, street):
    with created(cameras=["/cam"]) as node:
        peer.executor.add_node(node)
        assert node.start()
        Feed(peer, "/cam", "/clean/cam").clean(street)
        reports = peer.collect(DiagnosticArray, "/diagnostics")
        assert peer.wait(30, lambda: reports and "queue_ms" in figures_of(reports[-1].status[0]))
    figures = figures_of(reports[-1].status[0])
    stages = "queue decode detect motion track aura recover inpaint encode publish"
    times = {stage: float(figures[f"{stage}_ms"]) for stage in stages.split()}
    assert min(times.values()) >= 0 and times["detect"] > 0 and times["inpaint"] > 0
    assert max(times.values()) <= float(figures["latency_p50_ms"])
    assert reports[-1].status[0].name == "mfn_node: /cam"


def test_the_mask_by_class_is_drawn_only_for_a_listener(peer, loaded, street, monkeypatch):
    drawn, new_loop = [], loaded.camera_pipeline

    class Watched:
        def __init__(self):
            self.loop = new_loop()

        def clean(self, frame, time):
            result = self.loop.clean(frame, time)
            return SimpleNamespace(
                image=result.image,
                provenance=result.provenance,
                seconds=result.seconds,
                classes=lambda: drawn.append(time) or result.classes(),
            )

    monkeypatch.setattr(loaded, "camera_pipeline", Watched)
    with created(cameras=["/cam"], rotation=90) as node:
        peer.executor.add_node(node)
        assert node.start()
        feed, sideways = Feed(peer, "/cam", "/clean/cam"), turned(street, -90)
        feed.clean(sideways)
        assert not drawn
        masks = [peer.collect(Image, f"/clean/cam/{name}") for name in ("classes", "provenance")]
        feed.clean(sideways)
        assert peer.wait(30, lambda: all(masks))
    (classes,), (provenance,) = masks
    assert classes.header == feed.cleaned[-1].header and classes.encoding == "mono8"
    assert np.array_equal(pixels(classes) > 0, pixels(provenance) > 0)
    upright = turned(pixels(classes), 90)
    assert [np.median(upright[part]) for part in (LAWN, PERSON, VAN)] == [0, 1, 2]


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_video_is_cleaned_from_its_first_keyframe_on(peer, loaded, street, codec):
    packets = encode_packets([street] * 7, codec, gop=4)[2:]
    with created(cameras=["/cam/compressed"], queue_size=9, max_age=60.0) as node:
        peer.executor.add_node(node)
        assert node.start()
        camera = peer.create_publisher(CompressedImage, "/cam/compressed", 9)
        cleaned = peer.collect(CompressedImage, "/clean/cam/compressed")
        assert peer.wait(30, camera.get_subscription_count)
        for data, number, _ in packets:
            message = CompressedImage(format=codec, data=data)
            message.header.stamp.sec = number
            camera.publish(message)
        assert peer.wait(60, lambda: len(cleaned) == 3)
    assert [message.header.stamp.sec for message in cleaned] == [4, 5, 6]
    for frame in decode_packets([bytes(message.data) for message in cleaned], codec):
        assert_cleaned(street, bgr(frame), 5)


def test_a_camera_can_be_panoramic(peer, loaded, street):
    panorama, trunks = scene(street)
    with created(cameras=["/roof"], **{"roof.projection": "equirectangular"}) as node:
        peer.executor.add_node(node)
        assert node.start()
        assert_walkers_gone(panorama, Feed(peer, "/roof", "/clean/roof").clean(panorama), trunks)
